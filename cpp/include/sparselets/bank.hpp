// Banks of linear filters. Every method may be called from several threads at once.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sparselets/arrays.hpp"
#include "sparselets/views.hpp"

namespace sparselets {

inline constexpr int kMaxFilters = 1 << 21;
inline constexpr int kMaxFilterSide = 256;

namespace detail {
class Scanner;
}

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

class Bank {
 public:
  // Copies (count, rows, cols, channels) weights and, if given, a bias per filter.
  static Bank exact(BankShape shape, const float* weights, const float* bias = nullptr);

  // Filter i is the sum of the atoms, weighted by row i of the activations.
  static Bank sparselet(BankShape atom_shape, const float* atoms, CsrView activations,
                        const float* bias = nullptr);

  // Either kind, from the arrays whose names start with `prefix`.
  static Bank from_arrays(const Arrays& arrays, const std::string& prefix = "");

  // A FilterBank or SparseletBank that Python saved.
  static Bank load(const std::string& path);

  BankShape shape() const;

  // Size of the responses to a map; 0 where the filters do not fit.
  int response_rows(const FeatureView& map) const;
  int response_cols(const FeatureView& map) const;

  // Writes (count, response_rows, response_cols) floats to out[i] for each map i.
  void correlate(const std::vector<FeatureView>& maps, const std::vector<float*>& out) const;

  // Writes the best response over all maps in each cell of a grid, as (count, grid_rows,
  // grid_cols); -infinity if no map is large enough. With `groups`, map i counts towards the
  // groups[i]-th such block.
  void max_pool(const std::vector<FeatureView>& maps, float* out, int grid_rows = 1,
                int grid_cols = 1, const std::vector<int>& groups = {}) const;

  const detail::Scanner& scanner() const { return *scanner_; }

 private:
  explicit Bank(std::shared_ptr<const detail::Scanner> scanner) : scanner_(std::move(scanner)) {}

  std::shared_ptr<const detail::Scanner> scanner_;
};

}  // namespace sparselets
