// Correlation through Fourier tiles whose own cells fill the lanes. No lane is idle however few the
// filters or the channels, and a tile may be large.
//
// Down the columns the transform is negacyclic: rows y and y + rows / 2 make one complex row, which
// is turned by exp(i pi y / rows). That takes real cells to half as many complex frequencies, with
// no symmetric pair to separate. Only the responses that wrap round, which are dropped, change.
#pragma once

#include "fft.hpp"

namespace sparselets::detail {
namespace {
namespace bank {

constexpr int kTurn = 2 * kMaxTileSide;  // steps in a circle

struct UnitRoots {
  float cosine[kTurn], sine[kTurn];
};

// By Taylor's series, since the standard functions cannot run at compile time.
constexpr UnitRoots unit_roots() {
  UnitRoots roots{};
  for (int step = 0; step < kTurn; ++step) {
    const double angle = 6.283185307179586 * (step < kTurn / 2 ? step : step - kTurn) / kTurn;
    double term = 1, cosine = 0, sine = 0;
    for (int n = 1; n < 26; n += 2) {
      cosine += term;
      sine += term * angle / n;
      term *= -angle * angle / (n * (n + 1));
    }
    roots.cosine[step] = float(cosine);
    roots.sine[step] = float(sine);
  }
  return roots;
}

constexpr UnitRoots kRoots = unit_roots();

template <int Sign>
INLINE Complex turned(Complex z, int steps) {
  const float c = kRoots.cosine[steps], s = kRoots.sine[steps];
  if constexpr (Sign > 0) {
    return {z.re * c - z.im * s, z.im * c + z.re * s};
  } else {
    return {z.re * c + z.im * s, z.im * c - z.re * s};
  }
}

// Calls emit(k, value) for a transform of any length, in steps that fit the registers.
template <int N, int Sign, class Input, class Emit>
INLINE void long_fft(const Input& in, const Emit& emit) {
  if constexpr (N <= kRegisters) {
    Complex z[N];
    fft<N, Sign>(in, z);
    UNROLL for (int k = 0; k < N; ++k) emit(k, z[k]);
  } else {
    constexpr int kSecond = N <= 128 ? 8 : 16, kFirst = N / kSecond;
    Complex between[kFirst][kSecond];
    _Pragma("GCC unroll 1") for (int j = 0; j < kSecond; ++j) {
      Complex z[kFirst];
      fft<kFirst, Sign>([&](int i) __attribute__((always_inline)) { return in(i * kSecond + j); },
                        z);
      between[0][j] = z[0];
      UNROLL for (int k = 1; k < kFirst; ++k) {
        between[k][j] = turned<Sign>(z[k], j * k * (kTurn / N));
      }
    }
    _Pragma("GCC unroll 1") for (int k = 0; k < kFirst; ++k) {
      Complex z[kSecond];
      fft<kSecond, Sign>([&](int j) __attribute__((always_inline)) { return between[k][j]; }, z);
      UNROLL for (int i = 0; i < kSecond; ++i) emit(k + i * kFirst, z[i]);
    }
  }
}

// Calls action(std::integral_constant<int, length>), for a power of two from 16 to N.
template <int N, class Action>
INLINE void with_length(int length, const Action& action) {
  if (length == N) return action(std::integral_constant<int, N>{});
  if constexpr (N > 16) with_length<N / 2>(length, action);
}

// Transposes L complex vectors, and puts the i-th at to(i).
template <class To>
INLINE void transpose_to(const Complex* from, const To& to) {
  Vec v[L];
  UNROLL for (int i = 0; i < L; ++i) v[i] = from[i].re;
  transpose(v);
  UNROLL for (int i = 0; i < L; ++i) to(i).re = v[i];
  UNROLL for (int i = 0; i < L; ++i) v[i] = from[i].im;
  transpose(v);
  UNROLL for (int i = 0; i < L; ++i) to(i).im = v[i];
}

// Gives out[block of L vertical frequencies][x][channel]. A row is taken L floats at a time,
// whichever cells and channels those are; the transposition then sorts them.
template <int Half>
__attribute__((noinline)) void forward_columns(const float* in, ptrdiff_t row_stride, int cols,
                                               int channels, Complex* out) {
  const ptrdiff_t pitch = channels | 1;
  Complex* cell = out;
  int channel = 0;
  const auto advance = [&](int floats) __attribute__((always_inline)) {
    channel = channel + floats == channels ? 0 : channel + floats;
    cell += channel == 0 ? pitch : 0;
  };
  for (ptrdiff_t first = 0; first < ptrdiff_t{cols} * channels; first += L) {
    Complex z[Half];
    const float* column = in + first;
    long_fft<Half, -1>(
        [&](int y) __attribute__((always_inline)) {
          const Complex pair{load(column + y * row_stride), load(column + (y + Half) * row_stride)};
          return turned<1>(pair, y * (kTurn / 4 / Half));
        },
        [&](int k, Complex value) __attribute__((always_inline)) { z[k] = value; });
    Complex* places[L];
    if (channel + L <= channels) {
      UNROLL for (int i = 0; i < L; ++i) places[i] = cell + channel + i;
      advance(L);
    } else {
      for (Complex*& place : places) {
        place = cell + channel;
        advance(1);
      }
    }
    for (int block = 0; block < Half / L; ++block) {
      const ptrdiff_t offset = block * cols * pitch;
      transpose_to(z + block * L, [&](int i) __attribute__((always_inline)) -> Complex& {
        return places[i][offset];
      });
    }
  }
}

// It may work in place.
template <int Cols, int Sign>
__attribute__((noinline)) void transform_row(const Complex* in, Complex* out, ptrdiff_t stride) {
  long_fft<Cols, Sign>([&](int x) __attribute__((always_inline)) { return in[x * stride]; },
                       [&](int k, Complex value)
                           __attribute__((always_inline)) { out[k * stride] = value; });
}

void forward_cells(TileSize tile, const float* in, ptrdiff_t row_stride, int channels,
                   float* spectrum) {
  Complex* out = reinterpret_cast<Complex*>(spectrum);
  const ptrdiff_t pitch = channels | 1;
  with_length<kMaxTileSide / 2>(tile.rows / 2, [&](auto half) {
    forward_columns<decltype(half)::value>(in, row_stride, tile.cols, channels, out);
  });
  with_length<kMaxTileSide>(tile.cols, [&](auto cols) {
    for (ptrdiff_t block = 0; block < tile.rows / 2 / L; ++block) {
      for (ptrdiff_t c = 0; c < channels; ++c) {
        Complex* row = out + block * tile.cols * pitch + c;
        transform_row<decltype(cols)::value, -1>(row, row, pitch);
      }
    }
  });
}

// Writes L columns of responses.
template <int Half>
__attribute__((noinline)) void inverse_columns(const Complex* in, const PlaneBlock& block, int x) {
  const float bias = *block.bias;
  const ptrdiff_t row_stride = block.row_stride;
  const int rows = block.rows, cols = block.cols - x;
  const bool may_spill = x + L <= block.room;
  float* to = block.first + x;
  const auto put = [&](int y, Vec value) __attribute__((always_inline)) {
    if (y >= rows) return;
    if (may_spill) return store(to + y * row_stride, value + bias);
    store_lanes(to + y * row_stride, value + bias, cols);
  };
  long_fft<Half, 1>([&](int k) __attribute__((always_inline)) { return in[k]; },
                    [&](int y, Complex value) __attribute__((always_inline)) {
                      const Complex cell = turned<-1>(value, y * (kTurn / 4 / Half));
                      put(y, cell.re);
                      put(y + Half, cell.im);
                    });
}

void inverse_cells(TileSize tile, const float* product, float* scratch, const PlaneBlock& out) {
  const int half = tile.rows / 2;
  Complex* row = reinterpret_cast<Complex*>(scratch);
  Complex* columns = row + tile.cols;
  for (int k = 0; k < half; k += L) {
    const Complex* in = reinterpret_cast<const Complex*>(product) + k / L * tile.cols;
    with_length<kMaxTileSide>(
        tile.cols, [&](auto cols) { transform_row<decltype(cols)::value, 1>(in, row, 1); });
    for (int x = 0; x < out.cols; x += L) {
      Complex* to = columns + x / L * half + k;
      transpose_to(row + x,
                   [&](int i) __attribute__((always_inline)) -> Complex& { return to[i]; });
    }
  }
  with_length<kMaxTileSide / 2>(half, [&](auto length) {
    for (int x = 0; x < out.cols; x += L) {
      inverse_columns<decltype(length)::value>(columns + x / L * half, out, x);
    }
  });
}

// Frequencies first .. last - 1 of Tiles tiles from `tile` on, times Filters filters.
template <int Tiles, int Filters>
__attribute__((noinline)) void multiply_block(const CellProduct& work, int tile, int filter,
                                              ptrdiff_t first, ptrdiff_t last) {
  const Complex *x[Tiles], *w[Filters];
  UNROLL for (int t = 0; t < Tiles; ++t) {
    x[t] = reinterpret_cast<const Complex*>(work.tiles[tile + t]);
  }
  UNROLL for (int n = 0; n < Filters; ++n) {
    w[n] = reinterpret_cast<const Complex*>(work.filters[filter + n]);
  }
  const ptrdiff_t channels = work.channels, stride = work.product_stride / (2 * L);
  const ptrdiff_t tile_stride = work.filter_count * stride;
  Complex* out = reinterpret_cast<Complex*>(work.products) + tile * tile_stride + filter * stride;
  for (ptrdiff_t f = first; f < last; ++f) {
    Complex sum[Tiles][Filters] = {};
    for (ptrdiff_t i = f * (channels | 1); i < f * (channels | 1) + channels; ++i) {
      Complex cell[Tiles];
      UNROLL for (int t = 0; t < Tiles; ++t) cell[t] = {x[t][i].re, x[t][i].im};
      UNROLL for (int n = 0; n < Filters; ++n) {
        const Vec re = in_register(w[n][i].re), im = in_register(w[n][i].im);
        UNROLL for (int t = 0; t < Tiles; ++t) {
          sum[t][n].re += cell[t].re * re;
          sum[t][n].im += cell[t].im * re;
          sum[t][n].re += cell[t].im * im;
          sum[t][n].im -= cell[t].re * im;
        }
      }
    }
    UNROLL for (int t = 0; t < Tiles; ++t) {
      UNROLL for (int n = 0; n < Filters; ++n) {
        out[t * tile_stride + n * stride + f].re = sum[t][n].re;
        out[t * tile_stride + n * stride + f].im = sum[t][n].im;
      }
    }
  }
}

template <int Filters>
INLINE void multiply_filters(const CellProduct& work, int filter, ptrdiff_t first, ptrdiff_t last) {
  for (; filter + Filters <= work.filter_count; filter += Filters) {
    int tile = 0;
    for (; tile + 2 <= work.tile_count; tile += 2) {
      multiply_block<2, Filters>(work, tile, filter, first, last);
    }
    if (tile < work.tile_count) multiply_block<1, Filters>(work, tile, filter, first, last);
  }
  if constexpr (Filters > 1) multiply_filters<Filters - 1>(work, filter, first, last);
}

// It goes through the frequencies in bands that stay in the nearest cache.
void multiply_cells(const CellProduct& work) {
  const ptrdiff_t frequencies = work.cells / (2 * L);
  const ptrdiff_t band = larger(512 / L / work.channels, 1);
  for (ptrdiff_t f = 0; f < frequencies; f += band) {
    multiply_filters<kRegisters == 32 ? 5 : 2>(work, 0, f, smaller(f + band, frequencies));
  }
}

}  // namespace bank
}  // namespace
}  // namespace sparselets::detail
