// Filters and features in 8 bits, to screen candidates at a fraction of the cost of rescoring.
#pragma once

#include <functional>
#include <vector>

#include "features/pyramid.hpp"

namespace sparselets::detail {

struct ByteFilter {
  std::vector<std::int8_t> weights;  // empty if the filter is not screened
  int rows = 0, cols = 0;            // the second padded to an even number
  float unit = 0;                    // the response that a sum of 1 stands for

  ByteFilter() = default;
  ByteFilter(const float* from, std::ptrdiff_t row_stride, int height, int width,
             const CellSpec& spec);
};

// A rectangle of a level and its padding. Cells are converted, in blocks, when first asked for.
class ByteFeatures {
 public:
  // `source` gives at least the level's features inside a rectangle.
  void reset(const Rect& rect, const Rect& extent, std::function<LevelPart(const Rect&)> source);

  // The first of these cells, or null if they lie outside the rectangle.
  const std::uint8_t* at(const Rect& cells);
  std::ptrdiff_t stride() const { return std::ptrdiff_t{rect_.cols()} * kCellChannels; }

 private:
  std::uint8_t* cell(int y, int x) const {
    return memory_.data() + (y - rect_.y0) * stride() + (x - rect_.x0) * kCellChannels;
  }
  void convert(const Rect& block);

  Rect rect_, extent_;
  std::function<LevelPart(const Rect&)> source_;
  Buffer<std::uint8_t> memory_;
  std::vector<char> converted_;  // by block
};

}  // namespace sparselets::detail
