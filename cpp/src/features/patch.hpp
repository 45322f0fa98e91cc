// Parts of images, addressed by their place in the whole.
#pragma once

#include <cstdint>

#include "sparselets/views.hpp"
#include "support/buffer.hpp"
#include "support/rect.hpp"

namespace sparselets::detail {

// In floats. Each row is a plane of red, then one of green and one of blue.
struct Patch {
  int rows = 0, cols = 0;  // of the whole image
  Rect rect;
  float* data = nullptr;

  std::ptrdiff_t plane() const { return round_up(rect.cols(), kMostLanes); }
  std::ptrdiff_t stride() const { return 3 * plane(); }
  float* at(int y, int x, int colour = 0) const {
    return data + (y - rect.y0) * stride() + colour * plane() + (x - rect.x0);
  }
};

// In interleaved RGB bytes.
struct BytePatch {
  int rows = 0, cols = 0;  // of the whole image
  Rect rect;
  const std::uint8_t* data = nullptr;
  std::ptrdiff_t stride = 0;

  static BytePatch of(const ImageView& image) {
    return {image.rows, image.cols, {0, 0, image.rows, image.cols}, image.data, image.row_stride};
  }

  const std::uint8_t* at(int y, int x) const {
    return data + (y - rect.y0) * stride + 3 * (x - rect.x0);
  }
};

}  // namespace sparselets::detail
