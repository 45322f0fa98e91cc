// The sparse product of activations and atom responses. It needs one load per multiply, so it
// takes a strip of positions at a time, whose atom responses stay in the nearest cache.
#pragma once

#include "best.hpp"
#include "byte_mix.hpp"
#include "convolve.hpp"
#include "direct.hpp"
#include "simd.hpp"
#include "tile_fft.hpp"

namespace sparselets::detail {
namespace {
namespace bank {

constexpr int kStripVectors = kStripBytes / sizeof(Vec);
template <class T>
constexpr int kStrip = kStripVectors * kLanes<T>;

// Copies n responses of each plane, scaled by the plane if they become Shorts.
template <class T>
void convert(const float* in, ptrdiff_t in_stride, int planes, int n, const float* scales, T* out,
             ptrdiff_t out_stride) {
  for (int p = 0; p < planes; ++p, in += in_stride, out += out_stride) {
    if constexpr (kIsFloat<T>) {
      __builtin_memcpy(out, in, n * sizeof(float));
    } else {
      const float scale = scales[p];
      int i = 0;
      for (; i + L <= n; i += L) store(out + i, to_shorts(load(in + i), scale));
      if (i == n) continue;
      const HalfShorts rest = to_shorts(load(in + i), scale);
      for (int j = 0; i + j < n; ++j) out[i + j] = rest[j];
    }
  }
}

// Calls emit(strip, row, responses) for every strip and row.
template <class T, class Emit>
INLINE void mix_strips(const Mix<T> mix, Emit emit) {
  using V = VecOf<T>;
  constexpr int kLine = 64 / sizeof(T);
  const ptrdiff_t strip_size = ptrdiff_t{mix.atoms} * kStrip<T>;
  const ptrdiff_t lines_per_row = (strip_size / kLine + mix.rows - 1) / mix.rows;
  for (int s = 0; s < mix.strip_count; ++s) {
    const T* atoms = mix.strips + s * strip_size;
    const T* next = atoms + strip_size;
    for (int row = 0; row < mix.rows; ++row) {
      if (next < atoms + 2 * strip_size) {
        for (ptrdiff_t i = 0; i < lines_per_row; ++i, next += kLine) __builtin_prefetch(next, 0, 2);
      }
      V sum[kStripVectors];
      UNROLL for (V& v : sum) v = mix.bias[row] - V{};
      const Activation<T>* end = mix.activations + mix.row_starts[row + 1];
      _Pragma("GCC unroll 4") for (const Activation<T>* a = mix.activations + mix.row_starts[row];
                                   a != end; ++a) {
        const char* atom = reinterpret_cast<const char*>(atoms) + a->offset;
        __asm__("" : "+r"(atom));  // or each load is indexed, which costs an operation
        const V value = repeat<V>(a->value);
        UNROLL for (int v = 0; v < kStripVectors; ++v) {
          sum[v] = plus(sum[v], times(value, load<V>(atom + v * sizeof(V))));
        }
      }
      emit(s, row, sum);
    }
  }
}

template <class T>
void mix(const Mix<T>& mix, T* planes, ptrdiff_t plane_stride) {
  mix_strips(mix, [=](ptrdiff_t strip, ptrdiff_t row, const VecOf<T>* sum) {
    T* to = planes + row * plane_stride + strip * kStrip<T>;
    UNROLL for (int i = 0; i < kStrip<T>; i += 64 / sizeof(T)) {
      __builtin_prefetch(to + kStrip<T> + i, 1, 2);
    }
    UNROLL for (int v = 0; v < kStripVectors; ++v) store(to + v * kLanes<T>, sum[v]);
  });
}

// Raises best[row] to units[row] times the row's largest response. `lanes` is room for a vector a
// row.
template <class T>
void mix_max(const Mix<T>& mix, const float* units, T* lanes, float* best) {
  using V = VecOf<T>;
  constexpr int W = kLanes<T>;
  for (ptrdiff_t row = 0; row < mix.rows; ++row) store(lanes + row * W, kLowestOf<T> - V{});
  mix_strips(mix, [=](ptrdiff_t, ptrdiff_t row, V* sum) {
    V top[2] = {load<V>(lanes + row * W), sum[0]};
    UNROLL for (int v = 1; v < kStripVectors; ++v) top[v & 1] = larger(top[v & 1], sum[v]);
    store(lanes + row * W, larger(top[0], top[1]));
  });
  for (ptrdiff_t row = 0; row < mix.rows; ++row) {
    const T top = reduce(load<V>(lanes + row * W), [](V a, V b) { return larger(a, b); });
    best[row] = larger(best[row], top * units[row]);
  }
}

template <class T>
constexpr MixKernels<T> kMixKernels = {kStrip<T>, convert<T>, mix<T>, mix_max<T>};

constexpr BankKernels kBankKernels = {{forward<float>, multiply<float>},
#if defined(__AVX2__)
                                      {forward<Short>, multiply<Short>},
#else
                                      {},
#endif
                                      inverse,
                                      direct,
                                      kDirectVectors,
                                      {forward_cells, multiply_cells, inverse_cells},
                                      kByteMixKernels,
                                      kBestKernels,
                                      kMixKernels<float>,
                                      kMixKernels<Short>};

}  // namespace bank
}  // namespace
}  // namespace sparselets::detail
