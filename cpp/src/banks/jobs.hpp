// Cuts a call's positions into windows and shares those out among threads.
#pragma once

#include <functional>
#include <vector>

#include "banks/input.hpp"

namespace sparselets::detail {

// Windows whose positions are numbered back to back, as in a plane.
struct ScanJob {
  Scan scan;
  std::vector<int> maps;                      // that each window lies in
  std::vector<std::ptrdiff_t> offsets = {0};  // of each window, and last the number of positions
  std::ptrdiff_t first_position = 0;          // among the call's, if the windows are consecutive

  void add(const Window& window, int map);
  std::ptrdiff_t positions() const { return offsets.back(); }
  MapPlace place(std::ptrdiff_t position) const;

  // Calls visit(position, place, count) for each row of each window.
  template <class Visit>
  void each_row(Visit visit) const {
    for (std::size_t w = 0; w < maps.size(); ++w) {
      const Rect& r = scan.windows[w].positions;
      for (int y = r.y0; y < r.y1; ++y) {
        visit(offsets[w] + std::ptrdiff_t{y - r.y0} * r.cols(), MapPlace{maps[w], y, r.x0},
              r.cols());
      }
    }
  }

  // BankInput::scales for every position, until this thread's next call; null if not normalised.
  const float* scales(const BankInput& input) const;
};

// Some of one map's positions.
struct MapRegion {
  int map;
  Rect positions;
};
using MapRegions = std::vector<MapRegion>;

MapRegions whole_maps(const BankInput& input);

class ScanJobs {
 public:
  using Work = std::function<void(const ScanJob&)>;

  ScanJobs(const Scanner& scanner, const BankInput& input, const Arithmetic& arithmetic = {})
      : ScanJobs(scanner, input, whole_maps(input), arithmetic) {}

  ScanJobs(const Scanner& scanner, const BankInput& input, const MapRegions& regions,
           const Arithmetic& arithmetic = {});

  const ScanJob& whole() const { return whole_; }

  // Of the convolution at one position.
  double cost() const { return cost_; }

  // Every filter meets every position, in jobs that keep all the threads busy.
  void run_balanced(const Work& work) const;

  // The jobs have consecutive windows, whatever the thread count. Unless `sliced`, each also has
  // all the filters.
  void run_in_order(bool sliced, const Work& work) const;

 private:
  using Share = std::vector<std::size_t>;

  void run(const std::vector<Share>& shares, bool sliced, const Work& work) const;

  const Scanner& scanner_;
  ScanJob whole_;
  std::vector<double> sizes_;  // of the windows, in whole tiles' positions
  double cost_ = 0, capacity_ = 0;
};

// The regions of one ScanJobs, or of two where that is cheaper: the whole tiles of small maps, and
// the rims that would leave most of a tile unused.
std::vector<MapRegions> split_off_rims(const Scanner& scanner, const BankInput& input);

}  // namespace sparselets::detail
