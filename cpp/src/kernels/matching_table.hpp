// The kernels that compare templates with images: matching.hpp.
// They work in whole vectors, so every list of floats needs room for a multiple of kMostLanes.
#pragma once

#include "types.hpp"

namespace sparselets::detail {

// Point i lies in column xx * x[i] + xy * y[i] + x0 and row yx * x[i] + yy * y[i] + y0.
struct MappedPoints {
  const float* x;
  const float* y;
  int count;
  float xx, xy, x0, yx, yy, y0;
};

// At least 2 x 2 pixels.
template <class T>
struct Raster {
  const T* data;
  int rows, cols;
  ptrdiff_t stride;
};

// Room for values at some points and, unless null, for their derivatives by the points' x and y.
struct Samples {
  float* values;
  float* across = nullptr;
  float* down = nullptr;
};

// Points of a template, with its own values and those seen in an image. Weights past the count are
// 0. The four derivatives by a pose follow from the slopes: by x, by y, and by turning and growing
// about the origin, both times `unit`.
struct FitPoints {
  const float *x, *y, *weights, *own, *seen, *across, *down;
  int count;
  float unit;
};

// Weighted sums. The seen values count from the first of them.
struct FitSums {
  float mean, squares, product;                    // of seen, its square, and own times seen
  float slopes[4], slopes_own[4], slopes_seen[4];  // of the derivatives, alone and times each
  float slope_pairs[10];                           // of their products: a lower triangle, by rows
};

// Weighted sums of 1, a, b and their products.
struct PairSums {
  float count, a, b, aa, ab, bb;
};

struct MatchingKernels {
  // Bilinear samples, with the edge pixels repeated. A pixel of bytes is grey, or has three
  // channels and stands for their sum weighted by `mix`.
  void (*sample_floats)(const Raster<float>& plane, const MappedPoints& points, const Samples& out);
  void (*sample_pixels)(const Raster<std::uint8_t>& image, int channels, const float* mix,
                        const MappedPoints& points, const Samples& out);

  FitSums (*sum_fit)(const FitPoints& points);

  // Divides each product by the patch's standard deviation, given its mean and its mean square.
  // It gives 0 where the variance is below `flat`.
  void (*divide_by_spread)(float* products, const float* means, const float* squares, int n,
                           float flat);

  // Lists the places among the first n whose score reaches `floor`, and is within `tolerance` of
  // the best of its eight neighbours. Returns their number.
  int (*list_crests)(const float* scores, ptrdiff_t stride, int n, float floor, float tolerance,
                     int* places);

  PairSums (*sum_pairs)(const float* weights, const float* a, const float* b, int n);
};

}  // namespace sparselets::detail
