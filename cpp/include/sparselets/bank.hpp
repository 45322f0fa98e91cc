// Banks of linear filters. Every method may be called from several threads at once.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "sparselets/arrays.hpp"
#include "sparselets/views.hpp"

namespace sparselets {

inline constexpr int kMaxFilters = 1 << 21;
inline constexpr int kMaxFilterSide = 256;

namespace detail {
class BankFilters;
class Scanner;
}  // namespace detail

struct BankShape {
  int count = 0, rows = 0, cols = 0, channels = 0;
};

// Activations in compressed sparse rows. Columns may be unsorted or repeated.
struct CsrView {
  int rows = 0;
  const std::int32_t* row_starts = nullptr;  // rows + 1 of them
  const std::int32_t* columns = nullptr;
  const float* values = nullptr;
};

// Cells of zeros added on both sides of each map.
struct Padding {
  int rows = 0, cols = 0;
};

struct BankOptions {
  Padding padding = {};

  // Gives correlation coefficients, as OpenCV's TM_CCOEFF_NORMED. Biases are left out, and a flat
  // patch or filter scores 0.
  bool normalize = false;

  // If set, peaks and top_k write their estimated work here, as a share of that without rescoring.
  double* work = nullptr;
};

// A filter's best response, and its place among the responses of the map with that number.
struct Peak {
  float score = -std::numeric_limits<float>::infinity();
  int map = -1, row = -1, col = -1;  // as they stay if no map is large enough
};

// Room for one map's best filters: (response_rows, response_cols, k) of each.
struct TopK {
  float* scores = nullptr;
  std::int32_t* filters = nullptr;
};

class Bank {
 public:
  // Copies (count, rows, cols, channels) weights and, if given, a bias per filter.
  static Bank exact(BankShape shape, const float* weights, const float* bias = nullptr);

  // Filter i is the sum of the atoms, weighted by row i of the activations.
  static Bank sparselet(BankShape atom_shape, const float* atoms, CsrView activations,
                        const float* bias = nullptr);

  // These sparselets, with the exact bank that they stand for. peaks then scans the originals, and
  // top_k only proposes with the sparselets, so both give exact scores. With `scans_originals`,
  // correlate and max_pool are exact too.
  Bank with_originals(const Bank& originals, bool scans_originals = false) const;

  // Either kind, from the arrays whose names start with `prefix`.
  static Bank from_arrays(const Arrays& arrays, const std::string& prefix = "");

  // A FilterBank or SparseletBank that Python saved.
  static Bank load(const std::string& path);

  BankShape shape() const;

  // Size of the responses to a map; 0 where the filters do not fit.
  int response_rows(const FeatureView& map, Padding padding = {}) const;
  int response_cols(const FeatureView& map, Padding padding = {}) const;

  // Writes (count, response_rows, response_cols) floats to out[i] for each map i.
  void correlate(const std::vector<FeatureView>& maps, const std::vector<float*>& out,
                 const BankOptions& options = {}) const;

  // Writes the best response over all maps in each cell of a grid, as (count, grid_rows,
  // grid_cols); -infinity if no map is large enough. With `groups`, map i counts towards the
  // groups[i]-th such block.
  void max_pool(const std::vector<FeatureView>& maps, float* out, int grid_rows = 1,
                int grid_cols = 1, const std::vector<int>& groups = {}, Padding padding = {}) const;

  // Each filter's best response over all maps.
  std::vector<Peak> peaks(const std::vector<FeatureView>& maps,
                          const BankOptions& options = {}) const;

  // Writes the k best filters at each position, the best first, to out[i] for each map i.
  void top_k(const std::vector<FeatureView>& maps, int k, const std::vector<TopK>& out,
             const BankOptions& options = {}) const;

  const detail::Scanner& scanner() const;

 private:
  explicit Bank(std::shared_ptr<const detail::BankFilters> filters)
      : filters_(std::move(filters)) {}

  const detail::BankFilters& filters(const BankOptions& options) const;

  std::shared_ptr<const detail::BankFilters> filters_;
};

}  // namespace sparselets
