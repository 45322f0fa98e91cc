// Correlation with many filters through small Fourier tiles, one filter per lane.
//
// In the frequency domain a complex product takes three real ones. For features a + ib and a filter
// c + id, conjugated, k = (a + b)c; the real part is k + b(d - c) and the imaginary k - a(c + d).
#pragma once

#include "fft.hpp"

namespace sparselets::detail {
namespace {
namespace bank {

constexpr int kTileRows = kRegisters == 32 ? 8 : 6;  // tiles multiplied at once

template <class T, int Side>
void forward_sized(const float* in, ptrdiff_t row_stride, ptrdiff_t col_stride, float scale,
                   float* out, ptrdiff_t frequency_stride, ptrdiff_t part_stride) {
  forward_tile<Side>(in, row_stride, col_stride, [&](int f, Complex z) {
    float* to = out + f * frequency_stride;
    if constexpr (kIsFloat<T>) {
      store(to, z.re);
      store(to + part_stride, z.im);
    } else {
      store(to, to_shorts(z.re, scale));
      store(to + part_stride, to_shorts(z.im, scale));
    }
  });
}

template <class T>
void forward(int tile, const float* in, ptrdiff_t row_stride, ptrdiff_t col_stride, float scale,
             float* out, ptrdiff_t frequency_stride, ptrdiff_t part_stride) {
  const auto sized = tile == 8    ? forward_sized<T, 8>
                     : tile == 16 ? forward_sized<T, 16>
                                  : forward_sized<T, 32>;
  sized(in, row_stride, col_stride, scale, out, frequency_stride, part_stride);
}

// sum[r][v] += x[r * stride + k] * weight(k, v) over k < depth
template <int Rows, int Vectors, class Weight>
INLINE void accumulate(Vec (&sum)[Rows][Vectors], const float* x, ptrdiff_t stride, int depth,
                       Weight weight) {
  using V = decltype(weight(0, 0));
  for (ptrdiff_t k = 0; k < depth; ++k) {
    V weights[Vectors];
    UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = weight(k, v);
    UNROLL for (int r = 0; r < Rows; ++r) {
      const V value = repeat<V>(x + r * stride + k);
      UNROLL for (int v = 0; v < Vectors; ++v) {
        sum[r][v] = add_products(sum[r][v], value, weights[v]);
      }
    }
  }
}

// One frequency of `count` tiles, in groups of Rows and then one smaller group. Neither operand
// fits the second-level cache, so each group prefetches its share of the next frequency.
template <class T, int Rows, int Vectors>
INLINE void multiply_tiles(const float* x, int count, int padded, int depth, const float* c,
                           const float* next, ptrdiff_t next_step, float unit, Complex* out,
                           ptrdiff_t frequencies) {
  using V = VecOf<T>;
  constexpr int kWidth = Vectors * L, kChunk = 64;
  const float* d = c + ptrdiff_t{depth} * kWidth;
  const ptrdiff_t stride = 2 * padded;
  const auto finished = [unit](Vec sum) {
    return kIsFloat<T> ? sum : __builtin_convertvector(Ints(sum), Vec) * unit;
  };
  const auto prefetch_next = [&]() __attribute__((always_inline)) {
    __builtin_prefetch(next);
    next += next_step;
  };
  for (; count >= Rows; count -= Rows, x += Rows * stride, out += Rows * Vectors * frequencies) {
    Vec sum[Rows][Vectors] = {};
    const auto each = [&](auto action) __attribute__((always_inline)) {
      UNROLL for (int r = 0; r < Rows; ++r) {
        UNROLL for (int v = 0; v < Vectors; ++v) {
          action(sum[r][v], out[(r * Vectors + v) * frequencies]);
        }
      }
    };
    for (int first = 0; first < depth; first += kChunk) {
      const int words = smaller(kChunk, depth - first);
      alignas(64) float both[Rows][kChunk];
      for (int k = 0; k < words; k += L) {
        UNROLL for (int r = 0; r < Rows; ++r) {
          const float* a = x + r * stride + first + k;
          store(both[r] + k, plus(load<V>(a), load<V>(a + padded)));
        }
      }
      accumulate(sum, both[0], kChunk, words,
                 [&](ptrdiff_t k, int v) __attribute__((always_inline)) {
                   if (v == 0) __builtin_prefetch(x + 2 * Rows * stride + (first + k) * 2 * Rows);
                   return load<V>(c + (first + k) * kWidth + v * L);
                 });
    }
    each([](Vec& s, Complex& z) { z.im = s; });
    accumulate(sum, x + padded, stride, depth,
               [&](ptrdiff_t k, int v) __attribute__((always_inline)) {
                 if (v == 0) prefetch_next();
                 return load<V>(d + k * kWidth + v * L) - load<V>(c + k * kWidth + v * L);
               });
    each([&](Vec& s, Complex& z) {
      z.re = finished(s);
      s = z.im;
    });
    accumulate(sum, x, stride, depth, [&](ptrdiff_t k, int v) __attribute__((always_inline)) {
      if (v == 0) prefetch_next();
      return -(load<V>(d + k * kWidth + v * L) + load<V>(c + k * kWidth + v * L));
    });
    each([&](Vec& s, Complex& z) {
      z.im = finished(s);
      __builtin_prefetch(&z + 1, 1);
      __builtin_prefetch(&z.im + 2, 1);
    });
  }
  if constexpr (Rows > 1) {
    if (count == 0) return;
    multiply_tiles<T, Rows - 1, Vectors>(x, count, padded, depth, c, next, next_step, unit, out,
                                         frequencies);
  }
}

template <class T, int Vectors>
void multiply_panel(int frequencies, const float* tiles, int count, int padded, int depth,
                    const float* panel, float unit, Complex* products) {
  const ptrdiff_t size = ptrdiff_t{2} * depth * Vectors * L;
  const int groups = (count + kTileRows - 1) / kTileRows;
  const int step = smaller((Vectors * L + groups - 1) / groups, 16);
  for (ptrdiff_t f = 0; f < frequencies; ++f, panel += size) {
    multiply_tiles<T, kTileRows, Vectors>(tiles + f * count * 2 * padded, count, padded, depth,
                                          panel, panel + size, step, unit, products + f,
                                          frequencies);
  }
}

// tiles[frequency][tile][2][padded_depth] times panel[frequency][2][depth][vector][lane]
// gives products[tile][vector][frequency][2][lane].
template <class T>
void multiply(int frequencies, const float* tiles, int count, int padded_depth, int depth,
              const float* panel, int vectors, float unit, float* products) {
  (vectors == 2 ? multiply_panel<T, 2>
                : multiply_panel<T, 1>)(frequencies, tiles, count, padded_depth, depth, panel, unit,
                                        reinterpret_cast<Complex*>(products));
}

// Turns Count positions of L filters into a piece of a row in each filter's plane.
template <int Count = L>
INLINE void scatter(const Vec* values, const PlaneBlock& out, int y, int x, bool may_spill) {
  const Vec bias = load(out.bias);
  Vec v[L];
  UNROLL for (int i = 0; i < L; ++i) v[i] = i < Count ? values[i] + bias : Vec{};
  transpose(v);
  float* to = out.first + y * out.row_stride + x;
  if (may_spill) {
    UNROLL for (int i = 0; i < L; ++i) store(to + i * out.plane_stride, v[i]);
  } else {
    UNROLL for (int i = 0; i < L; ++i) store_lanes(to + i * out.plane_stride, v[i], out.cols - x);
  }
}

template <int T>
void inverse_sized(const float* product, const PlaneBlock& block) {
  const PlaneBlock out = block;
  inverse_tile<T>(reinterpret_cast<const Complex*>(product), out.rows, [&](int y, const Vec* row) {
    for (int x = 0; x < out.cols; x += L)
      scatter<(T < L ? T : L)>(row + x, out, y, x, x + L <= out.room);
  });
}

void inverse(int tile, const float* product, const PlaneBlock& out) {
  (tile == 8 ? inverse_sized<8> : tile == 16 ? inverse_sized<16> : inverse_sized<32>)(product, out);
}

}  // namespace bank
}  // namespace
}  // namespace sparselets::detail
