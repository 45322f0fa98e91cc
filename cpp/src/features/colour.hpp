#pragma once

#include "features/resize.hpp"

namespace sparselets::detail {

inline constexpr int kColourChannels = 5;

// Colour of the cells that HOG describes, written `channels` floats apart. The ranges match HOG's.
void colour_cells(const Patch& image, int cell, const Rect& extent, int channels, float* out);

}  // namespace sparselets::detail
