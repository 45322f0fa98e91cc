// The kernels of banks: direct.hpp, convolve.hpp, tile_fft.hpp, mix.hpp, byte_mix.hpp and best.hpp.
#pragma once

#include <type_traits>

#include "types.hpp"

namespace sparselets::detail {

// A scan's number type is float or Short.
template <class T>
inline constexpr bool kIsFloat = std::is_same_v<T, float>;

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
  std::uint32_t offset;          // of its atom in a strip, in bytes
  T value[kIsFloat<T> ? 1 : 2];  // repeated to fill a word, which broadcasts without a shuffle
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
  void (*mix_max)(const Mix<T>& mix, const float* units, T* lanes, float* best);
};

// Spectra and their product: convolve.hpp. Lengths count 32-bit words, each of which holds one
// channel as a float or two as Shorts. `scale` takes values to Shorts and `unit` takes sums back.
struct SpectrumKernels {
  void (*forward)(int tile, const float* in, ptrdiff_t row_stride, ptrdiff_t col_stride,
                  float scale, float* out, ptrdiff_t frequency_stride, ptrdiff_t part_stride);
  void (*multiply)(int frequencies, const float* tiles, int count, int padded_depth, int depth,
                   const float* panel, int vectors, float unit, float* products);
};

// The cells under a filter at one position.
struct PatchView {
  const float* first;
  ptrdiff_t row_stride;
};

inline constexpr int kDirectPositions = 256;

// Up to kDirectPositions patches, of `rows` runs of floats, times panel[row][run][vector][lane].
// Each filter's responses go to its plane in whole vectors.
struct DirectProduct {
  const PatchView* patches;
  int count, rows, run;
  const float* panel;
  int vectors;
  float* planes;
  ptrdiff_t plane_stride;
  const float* bias;
};

// Powers of two, from 32 rows and 16 columns up to kMaxTileSide.
struct TileSize {
  int rows, cols;
};
inline constexpr int kMaxTileSide = 512;

// Every tile's spectrum times every filter's conjugate, summed over the channels, as
// products[tile][filter].
struct CellProduct {
  const float* const* tiles;
  const float* const* filters;
  int tile_count, filter_count, channels;
  ptrdiff_t cells;  // of a tile
  float* products;
  ptrdiff_t product_stride;
};

// Fourier tiles with their cells in the lanes. A spectrum has `channels | 1` floats for each cell:
// an odd number keeps frequencies out of each other's cache sets. The inverse takes scratch of
// (rows + 32) x cols floats, and gives one filter's responses rows x cols / 2 times too large.
struct CellKernels {
  void (*forward)(TileSize tile, const float* in, ptrdiff_t row_stride, int channels,
                  float* spectrum);
  void (*multiply)(const CellProduct& work);
  void (*inverse)(TileSize tile, const float* product, float* scratch, const PlaneBlock& out);
};

inline constexpr int kBytePositions = kStripBytes / sizeof(float), kByteGroup = 64;
inline constexpr int kMaxByteAtoms = 4096;

// Atom responses lose their means and are multiplied by gains before they become bytes.
struct AtomScaling {
  int atoms;
  const float *means, *gains, *inverse_gains;
};

// Activations as bytes, for a whole number of groups of filters.
struct ByteFilters {
  int count;
  std::uint32_t* words;  // count / 2 for each pair of atoms, and as many more
  float *units, *offsets;
};

struct ByteMixKernels {
  // From strip[atom][position], times any `scales`, to words[pair of atoms][position].
  void (*responses_to_bytes)(const float* strip, const AtomScaling& by, const float* scales,
                             std::uint32_t* words, float* units);
  // From activations[group][atom][filter]. The offsets are the filters' mean responses.
  void (*activations_to_bytes)(const float* activations, const AtomScaling& by,
                               const ByteFilters& out);
  // Gives out[position][filter] for one strip.
  void (*mix)(const ByteFilters& filters, int atoms, const std::uint32_t* words, const float* units,
              float* out, ptrdiff_t row_stride);
};

// But for `respond`, these may read 64 floats past the end.
struct BestKernels {
  // One filter, of `rows` runs of floats, at any places.
  void (*respond)(PatchView filter, int rows, int run, const PatchView* patches, int count,
                  float* out);
  // The first place of the largest value times its scale, if any, or -1 if that is below `floor`.
  int (*find_peak)(const float* values, const float* scales, int n, float floor);
  // They list the places of the values that are greater, and return how many there are.
  int (*find_over_each)(const float* values, const float* floors, int n, int* indices);
  int (*find_over_one)(const float* values, float floor, int n, int* indices);
  // For these two, n is a multiple of 16.
  void (*raise_maxima)(const float* values, int n, float* maxima);
  // A floor that at least `count` values are greater than, and few more.
  float (*floor_passed_by)(const float* values, int n, int count);
};

struct BankKernels {
  SpectrumKernels float_spectra;
  SpectrumKernels short_spectra;  // null where Shorts multiply no faster than floats
  void (*inverse)(int tile, const float* product, const PlaneBlock& out);
  void (*direct)(const DirectProduct& work);
  int direct_vectors;  // the most in a panel
  CellKernels cell_spectra;
  ByteMixKernels byte_mix;
  BestKernels best;
  MixKernels<float> float_mix;
  MixKernels<Short> short_mix;
};

}  // namespace sparselets::detail
