// HOG of any rectangle of cells, equal bit for bit to that part of the whole map.
#pragma once

#include <cstdint>

#include "features/resize.hpp"

namespace sparselets::detail {

inline constexpr int kMaxCellSize = 64;

// All features of an image.
Rect hog_extent(int rows, int cols, int cell);

// The pixels that some features need.
Rect hog_source(int rows, int cols, int cell, const Rect& features);

// Gradients of a patch, which serve every cell size.
class Gradients {
 public:
  void compute(const Patch& patch);

  // Writes rows of 32 floats a cell, `row_stride` apart.
  void hog(int cell, const Rect& features, float* out, std::ptrdiff_t row_stride) const;

 private:
  int rows_ = 0, cols_ = 0;  // of the whole image
  Rect rect_;
  std::ptrdiff_t stride_ = 0;
  Buffer<> magnitude_;
  Buffer<std::uint8_t> bin_;
};

}  // namespace sparselets::detail
