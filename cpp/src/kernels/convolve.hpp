// Correlation with many filters, one filter per lane.
//
// In the frequency domain a complex product takes three real ones: with features a + ib and a
// conjugated filter c + id, k = (a+b)c, the real part is k - b(c+d) and the imaginary k + a(d-c).
// Tiles and filters are therefore stored as those three factors.
#pragma once

#include "fft.hpp"

namespace sparselets::detail {
namespace {

constexpr int kTileRows = kRegisters == 32 ? 8 : 6;  // tiles multiplied at once

template <int T>
void forward_sized(const float* in, ptrdiff_t row_stride, ptrdiff_t col_stride, bool filter,
                   float* out, ptrdiff_t frequency_stride, ptrdiff_t part_stride) {
  forward_tile<T>(in, row_stride, col_stride, [&](int f, Complex z) {
    constexpr float scale = 1.0f / (T * T);
    float* to = out + f * frequency_stride;
    store(to, filter ? scale * z.re : z.re + z.im);
    store(to + part_stride, filter ? scale * (z.im - z.re) : z.im);
    store(to + 2 * part_stride, filter ? -scale * (z.im + z.re) : z.re);
  });
}

void forward(int tile, const float* in, ptrdiff_t row_stride, ptrdiff_t col_stride, bool filter,
             float* out, ptrdiff_t frequency_stride, ptrdiff_t part_stride) {
  (tile == 16 ? forward_sized<16> : forward_sized<32>)(in, row_stride, col_stride, filter, out,
                                                       frequency_stride, part_stride);
}

// sum[r][v] += x[r * stride + k] * w[k][v] over k < depth
template <int Rows, int Vectors>
INLINE void accumulate(Vec (&sum)[Rows][Vectors], const float* x, ptrdiff_t stride, const float* w,
                       int depth, ptrdiff_t prefetch) {
  for (int k = 0; k < depth; ++k, w += Vectors * L) {
    Vec weights[Vectors];
    UNROLL for (int v = 0; v < Vectors; ++v) {
      weights[v] = load(w + v * L);
      if (prefetch && v * L % 16 == 0) __builtin_prefetch(w + prefetch + v * L);
    }
    UNROLL for (int r = 0; r < Rows; ++r) {
      const Vec value = splat(x[r * stride + k]);
      UNROLL for (int v = 0; v < Vectors; ++v) sum[r][v] += value * weights[v];
    }
  }
}

// One frequency of `count` tiles, in groups of Rows and then one smaller group.
template <int Rows, int Vectors>
INLINE void multiply_tiles(const float* x, int count, int padded, int channels, const float* w,
                           Complex* out, ptrdiff_t frequencies) {
  const ptrdiff_t part_stride = ptrdiff_t{channels} * Vectors * L;
  for (; count >= Rows;
       count -= Rows, x += Rows * 3 * padded, out += Rows * Vectors * frequencies) {
    Vec sum[Rows][Vectors] = {};
    const auto each = [&](auto action) __attribute__((always_inline)) {
      UNROLL for (int r = 0; r < Rows; ++r) {
        UNROLL for (int v = 0; v < Vectors; ++v) {
          action(sum[r][v], out[(r * Vectors + v) * frequencies]);
        }
      }
    };
    accumulate(sum, x, 3 * padded, w, channels, 3 * part_stride);
    each([](Vec& s, Complex& z) { z.im = s; });
    accumulate(sum, x + padded, 3 * padded, w + part_stride, channels, 3 * part_stride);
    each([](Vec& s, Complex& z) { z.re = s, s = z.im; });
    accumulate(sum, x + 2 * padded, 3 * padded, w + 2 * part_stride, channels, 3 * part_stride);
    each([](Vec& s, Complex& z) { z.im = s; });
  }
  if constexpr (Rows > 1) {
    if (count) multiply_tiles<Rows - 1, Vectors>(x, count, padded, channels, w, out, frequencies);
  }
}

template <int Vectors>
void multiply_panel(int frequencies, const float* tiles, int count, int padded, int channels,
                    const float* panel, Complex* products) {
  for (ptrdiff_t f = 0; f < frequencies; ++f) {
    multiply_tiles<kTileRows, Vectors>(tiles + f * count * 3 * padded, count, padded, channels,
                                       panel + f * 3 * channels * Vectors * L, products + f,
                                       frequencies);
  }
}

// tiles[frequency][tile][3][padded_channels] times panel[frequency][3][channel][vector][lane]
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
          accumulate(sum, in + (y + i) * row_stride + ptrdiff_t{x + at} * channels, channels,
                     panel + i * depth * L, depth, 0);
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

template <int Count>
INLINE void dots_by(const float* weights, ptrdiff_t weight_stride, const float* features,
                    ptrdiff_t feature_stride, int rows, int cells, int count, float* out) {
  for (; count >= Count; count -= Count, features += Count * 32, out += Count) {
    Vec sum[Count][2] = {};
    for (int y = 0; y < rows; ++y) {
      const float *w = weights + y * weight_stride, *x = features + y * feature_stride;
      for (int k = 0; k < cells * 32; k += 2 * L) {
        const Vec a = load(w + k), b = load(w + k + L);
        UNROLL for (int i = 0; i < Count; ++i) {
          sum[i][0] += a * load(x + i * 32 + k);
          sum[i][1] += b * load(x + i * 32 + k + L);
        }
      }
    }
    UNROLL for (int i = 0; i < Count; ++i) {
      out[i] = reduce(sum[i][0] + sum[i][1], [](Vec a, Vec b) { return a + b; });
    }
  }
  if constexpr (Count > 1) {
    dots_by<Count - 1>(weights, weight_stride, features, feature_stride, rows, cells, count, out);
  }
}

// Responses of one filter of HOG cells at `count` neighbouring positions.
void dots(const float* weights, ptrdiff_t weight_stride, const float* features,
          ptrdiff_t feature_stride, int rows, int cells, int count, float* out) {
  dots_by<6>(weights, weight_stride, features, feature_stride, rows, cells, count, out);
}

}  // namespace
}  // namespace sparselets::detail
