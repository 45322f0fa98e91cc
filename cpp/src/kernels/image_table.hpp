// The kernels that resize images and compute features: image.hpp.
#pragma once

#include "types.hpp"

namespace sparselets::detail {

inline constexpr int kBins = 18;
inline constexpr int kCellFloats = 20;  // a cell's orientation histogram, padded to whole quads

struct ImageKernels {
  void (*blend_bytes)(const std::uint8_t* rows, ptrdiff_t stride, const float* weights, int taps,
                      int n, float* out);
  void (*blend_floats)(const float* rows, ptrdiff_t stride, const float* weights, int taps, int n,
                       float* out);
  void (*blend_pixels)(const float* row, const int* first, const float* weights, int taps, int n,
                       float* out);
  void (*split_colours)(const float* row, int n, float* planes, ptrdiff_t stride);
  void (*gradients)(const float* above, const float* row, const float* below, ptrdiff_t stride,
                    int n, float* magnitude, std::uint8_t* bin);
  void (*vote)(const float* magnitude, const std::uint8_t* bin, int first, int last, int cell,
               float down, float* blocks);
  void (*gather_cells)(float* blocks, int cells, float* upper, float* lower, float* energy);
  void (*normalise)(const float* cells, const float* above, const float* below, int n, float* out);
};

}  // namespace sparselets::detail
