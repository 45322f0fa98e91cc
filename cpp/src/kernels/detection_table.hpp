// The kernels of detection: estimate.hpp, planes.hpp and rescore.hpp.
#pragma once

#include "types.hpp"

namespace sparselets::detail {

inline constexpr int kCellChannels = 32;  // of the cells that the byte kernels take

// Candidates are screened on features in bytes, over a disc of moves of radius 0 to 3.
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

// Planes of bytes hold a multiple of kByteLine positions. Products take them a chunk at a time, and
// their rows in groups.
inline constexpr int kByteLine = 64, kByteChunk = 128, kByteRows = 4;

// A row's sum begins at `start` and wraps round in 16 bits. Its byte is 128 + (sum >> shift),
// clipped. The sum of its odd pairs, if it has any, begins at `odd_start`.
struct ByteScale {
  Short start, odd_start, shift;
};

// Rows of signed weights times unsigned inputs. Inputs come in pairs, whose two bytes are
// neighbours.
struct ByteProduct {
  // By group of rows, pair and row: the two weights, twice. Their sizes add up to 128 at most.
  const std::int32_t* weights;
  const ByteScale* scales;
  int rows, pairs;

  // If there are such, they come last, and each row gives two results that are not `paired`: its
  // own, then its twin's, for which their sum is subtracted.
  int odd_pairs;
  ptrdiff_t positions;

  const std::uint8_t* in;
  const ptrdiff_t* offsets;  // of each pair
  ptrdiff_t in_chunk_stride;

  bool paired;  // whether the results are written as the inputs of another product
  std::uint8_t* out;
  ptrdiff_t out_stride, out_chunk_stride;  // the first from row to row, or from pair to pair
};

// A move along one axis reads the plane of some phase, some cells away.
struct ByteMove {
  std::int8_t phase, shift;
  std::uint8_t cost;
};

struct EstimateKernels {
  // Pairs of bytes from n cells. A byte's weights are followed by its bias; it is rounded down.
  void (*project_cells)(const float* const* cells, ptrdiff_t n, const float* weights, int pairs,
                        std::uint8_t* out, ptrdiff_t pair_stride);

  // The means of n bytes, rounded up. The second's are first XORed with `flips`, two by two.
  void (*fold_bytes)(const std::uint8_t* first, const std::uint8_t* second, Short flips,
                     ptrdiff_t n, std::uint8_t* out);
  void (*multiply_bytes)(const ByteProduct& product);

  // out[i] = the best input less its move's cost, or 0. Returns the largest of them.
  int (*best_byte_moves)(const std::uint8_t* in, const ByteMove* moves, int count,
                         ptrdiff_t phase_stride, ptrdiff_t cell_stride, ptrdiff_t n,
                         std::uint8_t* out);

  // out[x] += (in[x - begin] - zero) * weight / 256, rounded, for x in [begin, end) of each row.
  void (*add_bytes)(const std::uint8_t* in, ptrdiff_t in_stride, int rows, int begin, int end,
                    Short zero, Short weight, Short* out, ptrdiff_t out_stride);
  int (*find_shorts_above)(const Short* in, int n, Short threshold, int* indices);
};

struct DetectionKernels {
  void (*quantise)(const float* cells, int count, std::uint8_t* out);
  float (*best_in_disc)(int radius, const Disc& disc);
  PlaneKernels<float> floats;
  PlaneKernels<Short> shorts;
  EstimateKernels bytes;
};

}  // namespace sparselets::detail
