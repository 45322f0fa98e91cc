// The sparse product of activations and atom responses. It needs one load per multiply, so it
// takes a strip of positions at a time, whose atom responses stay in the nearest cache.
#pragma once

#include "simd.hpp"

namespace sparselets::detail {
namespace {

constexpr int kStrip = L == 4 ? 32 : 64;
constexpr int kStripVectors = kStrip / L;

// Calls emit(strip, row, responses) for every strip and row.
template <class Emit>
INLINE void mix_strips(const Mix mix, Emit emit) {
  const ptrdiff_t strip_size = ptrdiff_t{mix.atoms} * kStrip;
  const ptrdiff_t lines_per_row = (strip_size / 16 + mix.rows - 1) / mix.rows;
  for (int s = 0; s < mix.strip_count; ++s) {
    const float* atoms = mix.strips + s * strip_size;
    const float* next = atoms + strip_size;
    for (int row = 0; row < mix.rows; ++row) {
      if (next < atoms + 2 * strip_size) {
        for (ptrdiff_t i = 0; i < lines_per_row; ++i, next += 16) __builtin_prefetch(next, 0, 2);
      }
      Vec sum[kStripVectors];
      UNROLL for (Vec& v : sum) v = splat(mix.bias[row]);
      const Activation* end = mix.activations + mix.row_starts[row + 1];
      for (const Activation* a = mix.activations + mix.row_starts[row]; a != end; ++a) {
        const float* atom = atoms + ptrdiff_t{a->atom} * kStrip;
        UNROLL for (int v = 0; v < kStripVectors; ++v) sum[v] += a->value * load(atom + v * L);
      }
      emit(s, row, sum);
    }
  }
}

void mix(const Mix& mix, float* planes, ptrdiff_t plane_stride) {
  mix_strips(mix, [=](ptrdiff_t strip, ptrdiff_t row, const Vec* sum) {
    float* to = planes + row * plane_stride + strip * kStrip;
    UNROLL for (int i = 0; i < kStrip; i += 16) __builtin_prefetch(to + kStrip + i, 1, 2);
    UNROLL for (int v = 0; v < kStripVectors; ++v) store(to + v * L, sum[v]);
  });
}

// Raises best[row] to the row's largest response. `lanes` is room for a vector a row.
void mix_max(const Mix& mix, float* lanes, float* best) {
  for (ptrdiff_t row = 0; row < mix.rows; ++row) store(lanes + row * L, splat(best[row]));
  mix_strips(mix, [=](ptrdiff_t, ptrdiff_t row, Vec* sum) {
    Vec top[2] = {load(lanes + row * L), sum[0]};
    UNROLL for (int v = 1; v < kStripVectors; ++v) top[v & 1] = larger(top[v & 1], sum[v]);
    store(lanes + row * L, larger(top[0], top[1]));
  });
  for (ptrdiff_t row = 0; row < mix.rows; ++row) {
    best[row] = reduce(load(lanes + row * L), [](Vec a, Vec b) { return larger(a, b); });
  }
}

}  // namespace
}  // namespace sparselets::detail
