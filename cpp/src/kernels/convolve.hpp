// Correlation with many filters, one filter per lane.
//
// In the frequency domain a complex product takes three real ones. For features a + ib and a filter
// c + id, conjugated, k = (a + b)c; the real part is k + b(d - c) and the imaginary k - a(c + d).
#pragma once

#include "fft.hpp"

namespace sparselets::detail {
namespace {

constexpr int kTileRows = kRegisters == 32 ? 8 : 6;  // tiles multiplied at once

template <int T>
void forward_sized(const float* in, ptrdiff_t row_stride, ptrdiff_t col_stride, float* out,
                   ptrdiff_t frequency_stride, ptrdiff_t part_stride) {
  forward_tile<T>(in, row_stride, col_stride, [&](int f, Complex z) {
    store(out + f * frequency_stride, z.re);
    store(out + f * frequency_stride + part_stride, z.im);
  });
}

void forward(int tile, const float* in, ptrdiff_t row_stride, ptrdiff_t col_stride, float* out,
             ptrdiff_t frequency_stride, ptrdiff_t part_stride) {
  (tile == 16 ? forward_sized<16> : forward_sized<32>)(in, row_stride, col_stride, out,
                                                       frequency_stride, part_stride);
}

// sum[r][v] += x[r * stride + k] * weight(k, v) over k < depth
template <int Rows, int Vectors, class Weight>
INLINE void accumulate(Vec (&sum)[Rows][Vectors], const float* x, ptrdiff_t stride, int depth,
                       Weight weight) {
  for (ptrdiff_t k = 0; k < depth; ++k) {
    Vec weights[Vectors];
    UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = weight(k, v);
    UNROLL for (int r = 0; r < Rows; ++r) {
      const Vec value = splat(x[r * stride + k]);
      UNROLL for (int v = 0; v < Vectors; ++v) sum[r][v] += value * weights[v];
    }
  }
}

// One frequency of `count` tiles, in groups of Rows and then one smaller group. Neither operand
// fits the second-level cache, so each group prefetches its share of the next frequency.
template <int Rows, int Vectors>
INLINE void multiply_tiles(const float* x, int count, int padded, int channels, const float* c,
                           const float* next, ptrdiff_t next_step, Complex* out,
                           ptrdiff_t frequencies) {
  constexpr int kWidth = Vectors * L, kChunk = 64;
  const float* d = c + ptrdiff_t{channels} * kWidth;
  const ptrdiff_t stride = 2 * padded;
  for (; count >= Rows; count -= Rows, x += Rows * stride, out += Rows * Vectors * frequencies) {
    Vec sum[Rows][Vectors] = {};
    const auto each = [&](auto action) __attribute__((always_inline)) {
      UNROLL for (int r = 0; r < Rows; ++r) {
        UNROLL for (int v = 0; v < Vectors; ++v) {
          action(sum[r][v], out[(r * Vectors + v) * frequencies]);
        }
      }
    };
    for (int first = 0; first < channels; first += kChunk) {
      const int depth = smaller(kChunk, channels - first);
      alignas(64) float both[Rows][kChunk];
      for (int k = 0; k < depth; k += L) {
        UNROLL for (int r = 0; r < Rows; ++r) {
          const float* a = x + r * stride + first + k;
          store(both[r] + k, load(a) + load(a + padded));
        }
      }
      accumulate(sum, both[0], kChunk, depth,
                 [&](ptrdiff_t k, int v) __attribute__((always_inline)) {
                   if (v == 0) __builtin_prefetch(x + 2 * Rows * stride + (first + k) * 2 * Rows);
                   return load(c + (first + k) * kWidth + v * L);
                 });
    }
    each([](Vec& s, Complex& z) { z.im = s; });
    accumulate(sum, x + padded, stride, channels,
               [&](ptrdiff_t k, int v) __attribute__((always_inline)) {
                 if (v == 0) __builtin_prefetch(next), next += next_step;
                 return load(d + k * kWidth + v * L) - load(c + k * kWidth + v * L);
               });
    each([](Vec& s, Complex& z) { z.re = s, s = z.im; });
    accumulate(sum, x, stride, channels, [&](ptrdiff_t k, int v) __attribute__((always_inline)) {
      if (v == 0) __builtin_prefetch(next), next += next_step;
      return -(load(d + k * kWidth + v * L) + load(c + k * kWidth + v * L));
    });
    each([](Vec& s, Complex& z) {
      z.im = s, __builtin_prefetch(&z + 1, 1), __builtin_prefetch(&z.im + 2, 1);
    });
  }
  if constexpr (Rows > 1) {
    if (count == 0) return;
    multiply_tiles<Rows - 1, Vectors>(x, count, padded, channels, c, next, next_step, out,
                                      frequencies);
  }
}

template <int Vectors>
void multiply_panel(int frequencies, const float* tiles, int count, int padded, int channels,
                    const float* panel, Complex* products) {
  const ptrdiff_t size = ptrdiff_t{2} * channels * Vectors * L;
  const int groups = (count + kTileRows - 1) / kTileRows;
  const int step = smaller((Vectors * L + groups - 1) / groups, 16);
  for (ptrdiff_t f = 0; f < frequencies; ++f, panel += size) {
    multiply_tiles<kTileRows, Vectors>(tiles + f * count * 2 * padded, count, padded, channels,
                                       panel, panel + size, step, products + f, frequencies);
  }
}

// tiles[frequency][tile][2][padded_channels] times panel[frequency][2][channel][vector][lane]
// gives products[tile][vector][frequency][2][lane].
void multiply(int frequencies, const float* tiles, int count, int padded_channels, int channels,
              const float* panel, int vectors, float* products) {
  (vectors == 2 ? multiply_panel<2> : multiply_panel<1>)(frequencies, tiles, count, padded_channels,
                                                         channels, panel,
                                                         reinterpret_cast<Complex*>(products));
}

// Turns L positions of L filters into a piece of a row in each filter's plane.
INLINE void scatter(const Vec* values, const PlaneBlock& out, int y, int x, bool may_spill) {
  const Vec bias = load(out.bias);
  Vec v[L];
  UNROLL for (int i = 0; i < L; ++i) v[i] = values[i] + bias;
  transpose(v);
  float* to = out.first + y * out.row_stride + x;
  if (may_spill) {
    UNROLL for (int i = 0; i < L; ++i) store(to + i * out.plane_stride, v[i]);
  } else {
    UNROLL for (int i = 0; i < L; ++i) store_first(to + i * out.plane_stride, v[i], out.cols - x);
  }
}

template <int T>
void inverse_sized(const float* product, const PlaneBlock& block) {
  const PlaneBlock out = block;
  inverse_tile<T>(reinterpret_cast<const Complex*>(product), out.rows, [&](int y, const Vec* row) {
    for (int x = 0; x < out.cols; x += L) scatter(row + x, out, y, x, x + L <= out.room);
  });
}

void inverse(int tile, const float* product, const PlaneBlock& out) {
  (tile == 16 ? inverse_sized<16> : inverse_sized<32>)(product, out);
}

// Plain correlation with panel[row][col][channel][lane].
void direct(const float* in, ptrdiff_t row_stride, int channels, int rows, int cols,
            const float* panel, const PlaneBlock& out) {
  constexpr int kRun = 8, kSpan = L > kRun ? L : kRun;
  const int depth = cols * channels;
  for (int y = 0; y < out.rows; ++y) {
    for (int x = 0; x < out.cols; x += kSpan) {
      Vec values[kSpan] = {};
      const auto run = [&](auto& sum, int at) __attribute__((always_inline)) {
        for (ptrdiff_t i = 0; i < rows; ++i) {
          accumulate(sum, in + (y + i) * row_stride + ptrdiff_t{x + at} * channels, channels, depth,
                     [&](ptrdiff_t k, int) { return load(panel + (i * depth + k) * L); });
        }
        UNROLL for (const auto& s : sum) values[at++] = s[0];
      };
      const int n = smaller(kSpan, out.cols - x);
      int at = 0;
      for (; at + kRun <= n; at += kRun) {
        Vec sum[kRun][1] = {};
        run(sum, at);
      }
      for (; at < n; ++at) {
        Vec sum[1][1] = {};
        run(sum, at);
      }
      for (at = 0; at < n; at += L) scatter(values + at, out, y, x + at, x + at + L <= out.room);
    }
  }
}

}  // namespace
}  // namespace sparselets::detail
