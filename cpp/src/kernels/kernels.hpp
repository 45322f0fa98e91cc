// The hot loops, as a table of functions with one instance per instruction set.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sparselets::detail {

using std::ptrdiff_t;

// Kernels work in whole vectors, so they may touch this many elements either side of a Buffer.
inline constexpr int kSlack = 256;

inline constexpr int kBins = 18;
inline constexpr int kCellFloats = 20;  // a cell's orientation histogram, padded to whole quads

// Frequencies that determine the spectrum of a real tile x tile square.
template <int Tile>
inline constexpr int kFrequencies = Tile * Tile / 2 + 2;

// Where an inverse transform or a direct product puts one vector of filters.
struct PlaneBlock {
  float* first;  // top-left response of the first filter
  ptrdiff_t plane_stride, row_stride;
  int rows, cols;
  int room;  // columns up to the end of the row, which may be overwritten: blocks go left to right
  const float* bias;
};

// One non-zero activation.
struct Activation {
  std::int32_t atom;
  float value;
};

// Rows of a CSR matrix, to be applied to atom responses stored as [strip][atom][position].
struct Mix {
  const float* strips;
  int strip_count, atoms;
  const std::int32_t* row_starts;
  const Activation* activations;
  const float* bias;
  int rows;
};

// One displacement of a part: responses seen from it, and what it costs.
struct Tap {
  const float* source;
  float cost;
};

struct Kernels {
  const char* name;
  int lanes;  // floats in a vector
  int strip;  // positions that the sparse product takes at once

  // image.hpp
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

  // convolve.hpp
  void (*forward)(int tile, const float* in, ptrdiff_t row_stride, ptrdiff_t col_stride,
                  bool filter, float* out, ptrdiff_t frequency_stride, ptrdiff_t part_stride);
  void (*multiply)(int frequencies, const float* tiles, int count, int padded_channels,
                   int channels, const float* panel, int vectors, float* products);
  void (*inverse)(int tile, const float* product, const PlaneBlock& out);
  void (*direct)(const float* in, ptrdiff_t row_stride, int channels, int rows, int cols,
                 const float* panel, const PlaneBlock& out);
  void (*dots)(const float* weights, ptrdiff_t weight_stride, const float* features,
               ptrdiff_t feature_stride, int rows, int cells, int count, float* out);

  // mix.hpp
  void (*mix)(const Mix& mix, float* planes, ptrdiff_t plane_stride);
  void (*mix_max)(const Mix& mix, float* lanes, float* best);

  // planes.hpp
  void (*range)(const float* in, ptrdiff_t n, float* low, float* high);
  void (*split_phases)(const float* in, ptrdiff_t in_stride, int rows, int cols, int begin, int end,
                       const float* border, int step, float* out, ptrdiff_t out_stride,
                       ptrdiff_t phase_stride);
  void (*best_tap)(const Tap* taps, int count, ptrdiff_t n, float* out);
  void (*add_rows)(const float* in, ptrdiff_t in_stride, int rows, int cols, float* out,
                   ptrdiff_t out_stride);
  int (*find_above)(const float* in, int n, float threshold, int* indices);
};

// The set in use.
const Kernels& kernels();

}  // namespace sparselets::detail
