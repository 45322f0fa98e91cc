// The seam between banks and their users: responses come a block of filters at a time, while
// they are in cache, and are then dropped.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "banks/arithmetic.hpp"
#include "banks/cost.hpp"
#include "kernels/kernels.hpp"
#include "sparselets/bank.hpp"
#include "support/rect.hpp"

namespace sparselets::detail {

// Positions in a map. They may reach outside it, where every cell equals Scan::padding.
struct Window {
  FeatureView map;
  Rect positions;
};

struct Scan {
  std::vector<Window> windows;
  int first = 0, last = 0;                    // filters, in whole kFilterBlocks or to the end
  const float* padding = nullptr;             // one cell; null for zeros
  const std::vector<bool>* wanted = nullptr;  // by filter; the others may be skipped
  Arithmetic arithmetic = {};
  std::optional<ConvolutionPlan> plan = {};  // the usual one if there is none

  bool wants(int from, int to) const;

  // Where each window starts in a plane, and last the plane's size.
  std::vector<std::ptrdiff_t> offsets() const;
};

inline constexpr int kFilterBlock = 96;

// Responses of filters first .. first + count - 1. A plane holds the windows back to back.
template <class T>
struct PlanesOf {
  const T* data;
  std::ptrdiff_t stride;
  int first, count;
  const float* units = nullptr;  // by filter: the response that a stored 1 stands for, if not 1

  const T* of(int filter) const { return data + (filter - first) * stride; }
};
using Planes = PlanesOf<float>;

// Room for whole strips, and an odd number of cache lines so that planes do not compete for sets.
template <class T = float>
std::ptrdiff_t plane_stride(std::ptrdiff_t positions) {
  constexpr std::ptrdiff_t kLine = 64 / sizeof(T);
  return round_up<std::ptrdiff_t>(positions + kStripBytes / sizeof(T), 2 * kLine) + kLine;
}

// Part of a window, in its own coordinates, whose best response goes to `slot`.
struct PoolCell {
  int window;
  Rect rect;
  int slot;
};

// Takes the planes of a scan. A 16-bit scan of sparselets gives Shorts, if the sink takes them.
struct Sink {
  std::function<void(const Planes&)> floats;
  std::function<void(const PlanesOf<Short>&)> shorts = {};
};

class Scanner {
 public:
  explicit Scanner(BankShape filters) : shape(filters) {}
  virtual ~Scanner() = default;

  // The best way to convolve the filters, or the atoms, for responses of these sizes.
  virtual Convolution plan(const std::vector<Rect>& responses) const = 0;

  // The same for a photograph's pyramid.
  virtual ConvolutionPlan usual_plan(Precision precision) const = 0;

  // Does the one-off work for the kernel set in use, on all threads.
  virtual void prepare(const Arithmetic& arithmetic,
                       const std::optional<ConvolutionPlan>& plan = {}) const = 0;

  // The work per position, in the unit of cost.hpp.
  virtual double cost(Precision precision) const = 0;

  // For 16-bit arithmetic.
  virtual Rounding rounding(const Arithmetic& arithmetic, int index) const = 0;

  // 16 bits where they pay and every filter keeps its precision, otherwise floats.
  virtual Arithmetic fastest_arithmetic(const std::vector<float>& ceilings) const = 0;

  // Windows waste least when their sides are multiples of this rectangle's.
  Rect grain(Precision precision = Precision::kFloat32) const {
    return usual_plan(precision).grain(shape);
  }

  // Whether a scan of some of the filters costs only their share.
  virtual bool divisible() const = 0;

  // Blocks reach the sink in order. A response does not depend on the scan's other windows,
  // nor on which filters are wanted.
  virtual void scan(const Scan& scan, const Sink& sink) const = 0;

  // Raises best[slot * filters + filter - scan.first]. Cells are sorted by slot.
  virtual void pool(const Scan& scan, const std::vector<PoolCell>& cells, float* best) const = 0;

  // Writes a filter's (rows, cols, channels) weights and returns its bias.
  virtual float filter(int index, float* weights) const = 0;

  std::ptrdiff_t filter_size() const {
    return std::ptrdiff_t{shape.rows} * shape.cols * shape.channels;
  }

  const BankShape shape;
};

// Bank::max_pool, in a given arithmetic.
void pool_maps(const Bank& bank, const std::vector<FeatureView>& maps, float* out, int grid_rows,
               int grid_cols, const std::vector<int>& groups, const Arithmetic& arithmetic,
               Padding padding = {});

}  // namespace sparselets::detail
