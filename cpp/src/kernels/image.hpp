// The kernels of image_table.hpp.
#pragma once

#include "gradients.hpp"
#include "histograms.hpp"
#include "resample.hpp"

namespace sparselets::detail {
namespace {

constexpr ImageKernels kImageKernels = {
    image::blend_bytes,  image::blend_floats,  image::blend_columns,  image::round_pixels,
    image::sample_bytes, image::gradients,     image::byte_gradients, image::histograms,
    image::normalise,    image::opponent_cells};

}  // namespace
}  // namespace sparselets::detail
