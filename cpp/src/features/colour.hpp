#pragma once

#include "features/resize.hpp"

namespace sparselets::detail {

inline constexpr int kColourChannels = 5;

// Colour of the cells that HOG describes, written `channels` floats apart. The ranges match HOG's.
void colour_cells(const Patch& image, int cell, const Rect& extent, int channels, float* out);

// Four channels of the cells in `rect`, from their mean colour: lightness, red against green,
// yellow against blue, and chroma. They cost a small part of HOG, and keep to its texture's range.
void opponent_cells(const Patch& image, int cell, const Rect& rect, int channels, float* out);

}  // namespace sparselets::detail
