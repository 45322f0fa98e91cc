// Brings a picture of any size to the size at which a classifier sees it.
#pragma once

#include <cstdint>
#include <vector>

#include "sparselets/views.hpp"

namespace sparselets::detail {

// Keys' cubic, widened when shrinking, one axis after the other with bytes in between. This is
// Pillow's arithmetic, on which classifiers of format 1 were trained. The result is `image` itself
// if it has the size, and otherwise lives in `memory`.
ImageView resize_bicubic(const ImageView& image, int rows, int cols,
                         std::vector<std::uint8_t>& memory);

}  // namespace sparselets::detail
