// A caller's image, read as one mix of its colours, at its own size or reduced.
#pragma once

#include <array>

#include "features/resize.hpp"
#include "matching/plane.hpp"

namespace sparselets::detail::matching {

// The weights of red, green and blue.
using Mix = std::array<float, 3>;

inline constexpr Mix kLuma = {0.299f, 0.587f, 0.114f};

// Whether red, green and blue are equal in every pixel.
bool is_grey(const ImageView& image);

// Writes one row of a patch.
void mix_row(const Patch& patch, int y, const Mix& mix, float* out);

// The image with a pixel for each square of about `factor` pixels a side.
Plane reduced(const ImageView& image, const Mix& mix, double factor);

// As Plane::sample. The image has at least 2 x 2 pixels.
void sample(const ImageView& image, const Mix& mix, const Points& points, const Affine& map,
            const Samples& out);

}  // namespace sparselets::detail::matching
