// The kernels that resize images and compute features: image.hpp.
// A row of float pixels is three planes, one for each colour, `plane` floats apart.
#pragma once

#include "types.hpp"

namespace sparselets::detail {

inline constexpr int kMaxCellSize = 64;
inline constexpr int kBins = 18;
inline constexpr int kBinUnit = 8;     // bins are stored times this, which makes them offsets
inline constexpr int kMostLanes = 16;  // floats in the widest vector

// Output x is the sum over t of weights[t * stride + x] times pixel first[x] + t - origin. Both
// tables go on for kMostLanes entries past the last output.
struct ColumnTaps {
  const int* first;
  int origin;
  const float* weights;
  ptrdiff_t stride;
  int count;
};

// An output row between two rows of RGB bytes.
struct BilinearRow {
  const std::uint8_t* upper;
  const std::uint8_t* lower;
  float upper_share, lower_share;
};

// Output x lies between pixel left[x] - origin and the next. Any four outputs must begin within
// five pixels, and the tables go on for kMostLanes entries past the last.
struct BilinearColumns {
  const int* left;
  const float* right_share;
  int origin;
  int available;  // pixels in a row, at least kLeastBilinearPixels
};
inline constexpr int kLeastBilinearPixels = 7;

// The first pixel of a row, and those above and below it.
template <class T>
struct PixelRows {
  const T* above;
  const T* middle;
  const T* below;
};

struct VoterRow {
  const float* magnitude;
  const std::uint8_t* bin;
  float down;  // its share in the lower cells
};

// The gradients of a row of blocks. A block is the square between four cell centres, and pixel 0
// starts block 0. Pixels [first, last) vote; those up to three blocks and kMostLanes further are
// read.
struct Voters {
  const VoterRow* rows;
  int row_count;
  int first, last;
  int cell;
};

struct ImageKernels {
  // Weighted sums of rows: of n RGB pixels, and of n floats.
  void (*blend_bytes)(const std::uint8_t* rows, ptrdiff_t stride, const float* weights, int taps,
                      int n, float* out, ptrdiff_t plane);
  void (*blend_floats)(const float* rows, ptrdiff_t stride, const float* weights, int taps, int n,
                       float* out);
  void (*blend_columns)(const float* row, ptrdiff_t row_plane, const ColumnTaps& columns, int n,
                        float* out, ptrdiff_t plane);

  // To the nearest RGB bytes. It spoils up to 4 * kMostLanes bytes after them.
  void (*round_pixels)(const float* row, ptrdiff_t plane, int n, std::uint8_t* out);

  // Bilinear samples as dlib rounds them: four products in floats, added in turn, then truncated.
  // It spoils up to 4 * kMostLanes bytes after each row.
  void (*sample_bytes)(const BilinearRow* rows, int row_count, const BilinearColumns& columns,
                       int n, std::uint8_t* out, ptrdiff_t stride);

  // Length and bin of the strongest colour's gradient at n pixels. The earlier colour wins a tie.
  void (*gradients)(const PixelRows<float>& rows, ptrdiff_t plane, int n, float* magnitude,
                    std::uint8_t* bin);
  // The same of RGB bytes, except that the later colour wins in the first `later` pixels.
  // It writes two vectors at a time, and a gradient of zero may get any bin.
  void (*byte_gradients)(const PixelRows<std::uint8_t>& rows, int n, int later, float* magnitude,
                         std::uint8_t* bin);

  // A row of cells is kBins lines of votes and one of energies. Entry b of a line is the cell at
  // the left of block b. This completes the cells above the blocks, and starts the votes below.
  void (*histograms)(const Voters& voters, int blocks, float* upper, float* lower, ptrdiff_t line);

  // 32 features for each of n cells. It reads the energies of their neighbours on all sides.
  void (*normalise)(const float* above, const float* cells, const float* below, ptrdiff_t line,
                    int n, float* out);

  // Four channels, written 32 floats apart, from the mean colour of each of n cells: lightness, red
  // against green, yellow against blue, and chroma. They keep to the range of HOG's texture.
  void (*opponent_cells)(const float* pixels, ptrdiff_t plane, int cell, int n, float* out);
};

}  // namespace sparselets::detail
