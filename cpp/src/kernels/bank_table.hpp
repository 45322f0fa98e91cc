// The kernels of banks: convolve.hpp and mix.hpp.
#pragma once

#include "types.hpp"

namespace sparselets::detail {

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

// The sparse product in one number type.
template <class T>
struct MixKernels {
  int strip;  // positions that the sparse product takes at once
  void (*convert)(const float* in, ptrdiff_t in_stride, int planes, int n, const float* scales,
                  T* out, ptrdiff_t out_stride);
  void (*mix)(const Mix<T>& mix, T* planes, ptrdiff_t plane_stride);
  void (*mix_max)(const Mix<T>& mix, float unit, T* lanes, float* best);
};

// Spectra and their product: convolve.hpp. Lengths count 32-bit words, each of which holds one
// channel as a float or two as Shorts. `scale` takes values to Shorts and `unit` takes sums back.
struct SpectrumKernels {
  void (*forward)(int tile, const float* in, ptrdiff_t row_stride, ptrdiff_t col_stride,
                  float scale, float* out, ptrdiff_t frequency_stride, ptrdiff_t part_stride);
  void (*multiply)(int frequencies, const float* tiles, int count, int padded_depth, int depth,
                   const float* panel, int vectors, float unit, float* products);
};

struct BankKernels {
  SpectrumKernels float_spectra;
  SpectrumKernels short_spectra;  // null where Shorts multiply no faster than floats
  void (*inverse)(int tile, const float* product, const PlaneBlock& out);
  void (*direct)(const float* in, ptrdiff_t row_stride, int channels, int rows, int cols,
                 const float* panel, const PlaneBlock& out);
  MixKernels<float> float_mix;
  MixKernels<Short> short_mix;
};

}  // namespace sparselets::detail
