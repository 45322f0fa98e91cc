// Filters in 8 bits, to screen candidates at a fraction of the cost of rescoring.
#pragma once

#include <vector>

#include "features/kind.hpp"

namespace sparselets::detail {

// The padding's 1 does not fit a byte at the features' scale, so its weights make up for that.
inline constexpr std::uint8_t kPaddingByte = 255;

struct ByteFilter {
  std::vector<std::int8_t> weights;  // empty if the filter is not screened
  int rows = 0, cols = 0;            // the second padded to an even number
  float unit = 0;                    // the response that a sum of 1 stands for

  ByteFilter() = default;
  ByteFilter(const float* from, std::ptrdiff_t row_stride, int height, int width,
             const CellSpec& spec);
};

}  // namespace sparselets::detail
