// The kernels of detection: planes.hpp and rescore.hpp.
#pragma once

#include "types.hpp"

namespace sparselets::detail {

inline constexpr int kCellChannels = 32;  // of the cells that rescore.hpp takes

// Candidates are screened on features in bytes, over a disc of moves of radius 1, 2 or 3.
inline constexpr float kByteScale = 299;
inline constexpr int kDiscSide = 7;

struct Disc {
  const std::int8_t* weights;
  int rows, cells;               // of the filter; its width is even
  float unit;                    // the response that a sum of 1 stands for
  const std::uint8_t* features;  // the top-left cell of the square around the disc
  ptrdiff_t stride;
  float row_costs[kDiscSide], column_costs[kDiscSide];  // in that square
};

// One displacement of a part: responses seen from it, and minus its cost.
template <class T>
struct Tap {
  const T* source;
  T gain[4 / sizeof(T)];
};

// Passes over planes of scores in one number type.
template <class T>
struct PlaneKernels {
  void (*range)(const T* in, ptrdiff_t n, T* low, T* high);
  void (*split_phases)(const T* in, ptrdiff_t in_stride, int rows, int cols, int begin, int end,
                       const T* border, int step, T* out, ptrdiff_t out_stride,
                       ptrdiff_t phase_stride);
  void (*best_tap)(const Tap<T>* taps, int count, ptrdiff_t n, T* out);
  void (*add_rows)(const T* in, ptrdiff_t in_stride, int rows, int cols, float unit, float* out,
                   ptrdiff_t out_stride);
};

struct DetectionKernels {
  void (*dots)(const float* weights, ptrdiff_t weight_stride, const float* features,
               ptrdiff_t feature_stride, int rows, int cells, int count, float* out);
  void (*quantise)(const float* cells, int count, std::uint8_t* out);
  float (*best_in_disc)(int radius, const Disc& disc);
  int (*find_above)(const float* in, int n, float threshold, int* indices);
  PlaneKernels<float> floats;
  PlaneKernels<Short> shorts;
};

}  // namespace sparselets::detail
