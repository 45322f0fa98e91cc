#pragma once

#include <algorithm>
#include <cstdint>

#include "sparselets/bank.hpp"
#include "support/check.hpp"

namespace sparselets::detail {

// Takes wide numbers, so that a caller can ask before it copies or narrows anything.
inline void check_bank_shape(std::int64_t count, std::int64_t rows, std::int64_t cols,
                             std::int64_t channels) {
  require(count > 0 && rows > 0 && cols > 0 && channels > 0, "the filters are empty: (", count,
          ", ", rows, ", ", cols, ", ", channels, ")");
  require(count <= kMaxFilters && std::max(rows, cols) <= kMaxFilterSide &&
              4.0 * count * rows * cols * channels <= double(kMaxModelBytes),
          "a bank is limited to ", kMaxFilters, " filters, ", kMaxFilterSide, " cells a side and ",
          kMaxModelBytes >> 30, " GiB; got (count, rows, cols, channels) = (", count, ", ", rows,
          ", ", cols, ", ", channels, ")",
          rows > kMaxFilterSide ? ". For weights in torch's order, pass weights.permute(0, 2, 3, 1)"
                                : "");
}

}  // namespace sparselets::detail
