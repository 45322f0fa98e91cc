// Correlation as a matrix product, one filter per lane. Patches are read where they lie.
#pragma once

#include "convolve.hpp"

namespace sparselets::detail {
namespace {
namespace bank {

constexpr int kDirectVectors = kRegisters == 32 ? 3 : 2;
constexpr int kDirectRows = kRegisters == 32 ? 8 : 6;  // positions multiplied at once
constexpr int kDirectDepth = 192;                      // whose weights stay in the nearest cache

using DirectSums = Vec[kDirectVectors][kDirectPositions];

// The part of every patch that one pass adds to the sums.
struct PatchPart {
  int first_row, rows, first, run;
  const float* weights;
  bool starts;  // whether it is the first
};

// Takes patches in groups of Rows and then one smaller group. Each group prefetches its share of
// the next part's weights.
template <int Rows, int Vectors>
INLINE void add_part(const DirectProduct& work, const PatchPart part, int at, const char* next,
                     ptrdiff_t next_step, DirectSums& sums) {
  for (; at + Rows <= work.count; at += Rows) {
    Vec sum[Rows][Vectors];
    UNROLL for (int r = 0; r < Rows; ++r) {
      UNROLL for (int v = 0; v < Vectors; ++v) sum[r][v] = part.starts ? Vec{} : sums[v][at + r];
    }
    const float* weights = part.weights;
    for (int y = part.first_row; y < part.first_row + part.rows; ++y) {
      const float* x[Rows];
      UNROLL for (int r = 0; r < Rows; ++r) {
        x[r] = work.patches[at + r].first + y * work.patches[at + r].row_stride;
      }
      for (ptrdiff_t k = part.first; k < part.first + part.run; ++k) {
        Vec w[Vectors];
        UNROLL for (int v = 0; v < Vectors; ++v) w[v] = load(weights + v * L);
        weights += Vectors * L;
        if (Vectors > 1) {
          __builtin_prefetch(next, 0, 2);
          next += next_step;
        }
        UNROLL for (int r = 0; r < Rows; ++r) {
          const Vec value = splat(x[r][k]);
          UNROLL for (int v = 0; v < Vectors; ++v) sum[r][v] += value * w[v];
        }
      }
    }
    UNROLL for (int r = 0; r < Rows; ++r) {
      UNROLL for (int v = 0; v < Vectors; ++v) sums[v][at + r] = sum[r][v];
    }
  }
  if constexpr (Rows > 1) {
    if (at < work.count) add_part<Rows / 2, Vectors>(work, part, at, next, next_step, sums);
  }
}

template <int Vectors>
void direct_sized(const DirectProduct& work) {
  DirectSums sums;
  const int groups = larger(work.count / kDirectRows, 1);
  const int next_step = smaller((Vectors * L * 4 + groups - 1) / groups, 64);
  const int pieces = (work.run + kDirectDepth - 1) / kDirectDepth;
  const int run = (work.run + pieces - 1) / pieces;
  const int rows = pieces > 1 ? 1 : kDirectDepth / run;
  const float* weights = work.panel;
  for (int y = 0; y < work.rows; y += rows) {
    for (int k = 0; k < work.run; k += run) {
      const PatchPart part{y,       smaller(rows, work.rows - y), k, smaller(run, work.run - k),
                           weights, weights == work.panel};
      weights += part.rows * part.run * Vectors * L;
      add_part<kDirectRows, Vectors>(work, part, 0, reinterpret_cast<const char*>(weights),
                                     next_step, sums);
    }
  }
  for (int v = 0; v < Vectors; ++v) {
    for (int x = work.count; x % L; ++x) sums[v][x] = Vec{};
    const PlaneBlock out{work.planes + v * L * work.plane_stride,
                         work.plane_stride,
                         0,
                         1,
                         work.count,
                         work.count,
                         work.bias + v * L};
    for (int x = 0; x < work.count; x += L) scatter(sums[v] + x, out, 0, x, true);
  }
}

void direct(const DirectProduct& work) {
  if (work.vectors == 1) return direct_sized<1>(work);
  if (work.vectors == 2) return direct_sized<2>(work);
  direct_sized<kDirectVectors>(work);
}

}  // namespace bank
}  // namespace
}  // namespace sparselets::detail
