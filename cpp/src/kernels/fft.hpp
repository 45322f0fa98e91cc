// Fourier transforms of real square tiles, one independent tile per lane.
//
// A spectrum lists columns kx = 1 .. T/2-1 whole, then rows ky = 0 .. T/2 of columns 0 and T/2.
// Symmetry gives the rest. Two real rows or columns always share one complex transform.
#pragma once

#include "simd.hpp"

namespace sparselets::detail {
namespace {
namespace bank {

struct Complex {
  Vec re, im;
};

// cos(2 pi k / 32)
constexpr float kCosine[] = {1.0f,         0.980785280f, 0.923879533f, 0.831469612f, 0.707106781f,
                             0.555570233f, 0.382683432f, 0.195090322f, 0.0f};

// out[k] = sum over j of in(First + Step * j) * exp(Sign * 2 pi i j k / N)
template <int N, int Sign, int First = 0, int Step = 1, class Input>
INLINE void fft(const Input& in, Complex* out) {
  if constexpr (N == 1) {
    out[0] = in(First);
  } else {
    fft<N / 2, Sign, First, 2 * Step>(in, out);
    fft<N / 2, Sign, First + Step, 2 * Step>(in, out + N / 2);
    UNROLL for (int k = 0; k < N / 2; ++k) {
      const Complex a = out[k], b = out[k + N / 2];
      Complex &sum = out[k], &difference = out[k + N / 2];
      const int angle = 32 * k / N;
      if (angle == 0) {
        sum = {a.re + b.re, a.im + b.im};
        difference = {a.re - b.re, a.im - b.im};
      } else if (angle == 8) {
        const Complex up = {a.re - b.im, a.im + b.re}, down = {a.re + b.im, a.im - b.re};
        sum = Sign > 0 ? up : down;
        difference = Sign > 0 ? down : up;
      } else {
        // With the cosine factored out, a butterfly is six fused multiply-adds.
        const float cosine = angle < 8 ? kCosine[angle] : -kCosine[16 - angle];
        const float tangent = Sign * kCosine[angle < 8 ? 8 - angle : angle - 8] / cosine;
        const Vec re = b.re - tangent * b.im, im = b.im + tangent * b.re;
        sum = {a.re + cosine * re, a.im + cosine * im};
        difference = {a.re - cosine * re, a.im - cosine * im};
      }
    }
  }
}

// Spectra of the real and the imaginary part of a signal, at frequency k.
template <int T>
INLINE void separate(const Complex* z, int k, Complex& a, Complex& b) {
  const Complex p = z[k], q = z[(T - k) % T];
  a = {0.5f * (p.re + q.re), 0.5f * (p.im - q.im)};
  b = {0.5f * (p.im + q.im), 0.5f * (q.re - p.re)};
}

// The reverse: frequency k of a + ib, given a and b at the smaller of k and T - k.
template <int T>
INLINE Complex combine(int k, Complex a, Complex b) {
  return k <= T / 2 ? Complex{a.re - b.im, a.im + b.re} : Complex{a.re + b.im, b.re - a.im};
}

template <int T>
constexpr int kEdgeColumns = (T / 2 - 1) * T;

// Calls emit(frequency, value) for the whole spectrum.
template <int T, class Emit>
INLINE void forward_tile(const float* in, ptrdiff_t row_stride, ptrdiff_t col_stride, Emit emit) {
  Complex columns[T / 2][T];  // column 0 holds kx = 0 and, as its imaginary part, kx = T/2
  for (int y = 0; y < T; y += 2) {
    const float* row = in + y * row_stride;
    Complex z[T];
    fft<T, -1>(
        [&](int x) __attribute__((always_inline)) {
          return Complex{load(row + x * col_stride), load(row + row_stride + x * col_stride)};
        },
        z);
    columns[0][y] = {z[0].re, z[T / 2].re};
    columns[0][y + 1] = {z[0].im, z[T / 2].im};
    UNROLL for (int k = 1; k < T / 2; ++k) separate<T>(z, k, columns[k][y], columns[k][y + 1]);
  }
  for (int kx = 0; kx < T / 2; ++kx) {
    Complex z[T];
    fft<T, -1>([&](int y) __attribute__((always_inline)) { return columns[kx][y]; }, z);
    if (kx > 0) {
      for (int ky = 0; ky < T; ++ky) emit((kx - 1) * T + ky, z[ky]);
      continue;
    }
    for (int ky = 0; ky <= T / 2; ++ky) {
      Complex a, b;
      separate<T>(z, ky, a, b);
      emit(kEdgeColumns<T> + 2 * ky, a);
      emit(kEdgeColumns<T> + 2 * ky + 1, b);
    }
  }
}

// Calls emit(y, values) for the first `rows` rows of the tile, T * T times too large.
template <int T, class Emit>
INLINE void inverse_tile(const Complex* spectrum, int rows, Emit emit) {
  Complex columns[T / 2][T];
  const Complex* edges = spectrum + kEdgeColumns<T>;
  fft<T, 1>(
      [&](int ky) __attribute__((always_inline)) {
        const int k = ky <= T / 2 ? ky : T - ky;
        return combine<T>(ky, edges[2 * k], edges[2 * k + 1]);
      },
      columns[0]);
  for (int kx = 1; kx < T / 2; ++kx) {
    Complex z[T];
    fft<T, 1>([&](int ky) __attribute__((always_inline)) { return spectrum[(kx - 1) * T + ky]; },
              z);
    UNROLL for (int y = 0; y < T; ++y) columns[kx][y] = z[y];
  }
  for (int y = 0; y < rows; y += 2) {
    Complex z[T];
    fft<T, 1>(
        [&](int kx) __attribute__((always_inline)) {
          if (kx == 0) return Complex{columns[0][y].re, columns[0][y + 1].re};
          if (kx == T / 2) return Complex{columns[0][y].im, columns[0][y + 1].im};
          const int k = kx < T / 2 ? kx : T - kx;
          return combine<T>(kx, columns[k][y], columns[k][y + 1]);
        },
        z);
    Vec pair[2][T];
    UNROLL for (int x = 0; x < T; ++x) {
      pair[0][x] = z[x].re;
      pair[1][x] = z[x].im;
    }
    for (int i = 0; i < 2 && y + i < rows; ++i) emit(y + i, pair[i]);
  }
}

}  // namespace bank
}  // namespace
}  // namespace sparselets::detail
