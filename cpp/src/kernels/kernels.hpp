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

// Narrow scans give 16-bit responses within +-kShortRange. That leaves room to subtract two costs.
using Short = std::int16_t;
inline constexpr int kShortRange = 16000, kShortCost = 8000;
template <class T>
inline constexpr T kLowestOf = sizeof(T) == 4 ? -__builtin_huge_valf() : -kShortRange;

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

// The sparse product takes this much of each atom's responses at once.
inline constexpr int kStripBytes = 192;

// One non-zero activation. As a Short, its value counts in units of 2^-15.
template <class T>
struct Activation {
  std::uint32_t offset;    // of its atom in a strip, in bytes
  T value[4 / sizeof(T)];  // repeated to fill a word, which broadcasts without a shuffle
};

// Rows of a CSR matrix, to be applied to atom responses stored as [strip][atom][position].
template <class T>
struct Mix {
  const T* strips;
  int strip_count, atoms;
  const std::int32_t* row_starts;
  const Activation<T>* activations;
  const T* bias;
  int rows;
};

// One displacement of a part: responses seen from it, and minus its cost.
template <class T>
struct Tap {
  const T* source;
  T gain[4 / sizeof(T)];
};

// Kernels over planes of responses: mix.hpp and planes.hpp.
template <class T>
struct PlaneKernels {
  int strip;  // positions that the sparse product takes at once
  void (*convert)(const float* in, ptrdiff_t in_stride, int planes, int n, const float* scales,
                  T* out, ptrdiff_t out_stride);
  void (*mix)(const Mix<T>& mix, T* planes, ptrdiff_t plane_stride);
  void (*mix_max)(const Mix<T>& mix, float unit, T* lanes, float* best);
  void (*range)(const T* in, ptrdiff_t n, T* low, T* high);
  void (*split_phases)(const T* in, ptrdiff_t in_stride, int rows, int cols, int begin, int end,
                       const T* border, int step, T* out, ptrdiff_t out_stride,
                       ptrdiff_t phase_stride);
  void (*best_tap)(const Tap<T>* taps, int count, ptrdiff_t n, T* out);
  void (*add_rows)(const T* in, ptrdiff_t in_stride, int rows, int cols, float unit, float* out,
                   ptrdiff_t out_stride);
};

// Spectra and their product: convolve.hpp. Lengths count 32-bit words, each of which holds one
// channel as a float or two as Shorts. `scale` takes values to Shorts and `unit` takes sums back.
struct SpectrumKernels {
  void (*forward)(int tile, const float* in, ptrdiff_t row_stride, ptrdiff_t col_stride,
                  float scale, float* out, ptrdiff_t frequency_stride, ptrdiff_t part_stride);
  void (*multiply)(int frequencies, const float* tiles, int count, int padded_depth, int depth,
                   const float* panel, int vectors, float unit, float* products);
};

struct Kernels {
  const char* name;
  int lanes;  // floats in a vector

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
  SpectrumKernels float_spectra;
  SpectrumKernels short_spectra;  // null where Shorts multiply no faster than floats
  void (*inverse)(int tile, const float* product, const PlaneBlock& out);
  void (*direct)(const float* in, ptrdiff_t row_stride, int channels, int rows, int cols,
                 const float* panel, const PlaneBlock& out);

  // spot.hpp
  void (*dots)(const float* weights, ptrdiff_t weight_stride, const float* features,
               ptrdiff_t feature_stride, int rows, int cells, int count, float* out);
  void (*quantise)(const float* cells, int count, std::uint8_t* out);
  float (*best_in_disc)(int radius, const Disc& disc);

  // mix.hpp and planes.hpp
  int (*find_above)(const float* in, int n, float threshold, int* indices);
  PlaneKernels<float> floats;
  PlaneKernels<Short> shorts;
};

// The set in use.
const Kernels& kernels();

template <class T>
const PlaneKernels<T>& plane_kernels() {
  if constexpr (sizeof(T) == sizeof(float)) {
    return kernels().floats;
  } else {
    return kernels().shorts;
  }
}

}  // namespace sparselets::detail
