// Resizing. A row of floats is three planes, `plane` floats apart, with values in 0..255.
#pragma once

#include "pixels.hpp"

namespace sparselets::detail {
namespace {
namespace image {

// a * b + c, rounded once. The last bit of a resized pixel decides ties between orientations, so
// a processor without fused multiply-add takes the slow way to the same answer.
INLINE Vec fused(Vec a, Vec b, Vec c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, c);
#elif defined(SPARSELETS_NEON)
  return vfmaq_f32(c, a, b);
#else
  UNROLL for (int i = 0; i < L; ++i) c[i] = float(double{a[i]} * b[i] + c[i]);
  return c;
#endif
}

// A product that is rounded before any sum: the compiler cannot fuse what it cannot see.
INLINE Vec unfused(Vec a, Vec b) {
  Vec product = a * b;
#if defined(__x86_64__)
  __asm__("" : "+v"(product));
#elif defined(__aarch64__)
  __asm__("" : "+w"(product));
#else
  __asm__("" : "+m"(product));
#endif
  return product;
}

// A weighted sum of rows of the caller's image, which has no slack to read into.
void blend_bytes(const std::uint8_t* rows, ptrdiff_t stride, const float* weights, int tap_count,
                 int n, float* __restrict out, ptrdiff_t plane) {
  with_constant<1, 2, 3>(tap_count, [=](auto taps) {
    const auto blend = [&](int x, auto pixels_of) {
      Vec sums[3] = {};
      for (int t = 0; t < taps; ++t) {
        const Windows pixels = pixels_of(rows + t * stride + 3 * x);
        UNROLL for (int c = 0; c < 3; ++c) {
          sums[c] = fused(splat(weights[t]), colour_of(pixels, c), sums[c]);
        }
      }
      UNROLL for (int c = 0; c < 3; ++c) store(out + c * plane + x, sums[c]);
    };
    int x = 0;
    for (; 3 * x + 4 * L <= 3 * n; x += L) {
      blend(x, [](const std::uint8_t* from) { return load_pixels(from); });
    }
    for (; x < n; x += L) {
      blend(x, [&](const std::uint8_t* from) { return load_last_pixels(from, n - x); });
    }
  });
}

void blend_floats(const float* rows, ptrdiff_t stride, const float* weights, int tap_count, int n,
                  float* __restrict out) {
  with_constant<2, 3>(tap_count, [=](auto taps) {
    for (int i = 0; i < n; i += L) {
      Vec sum{};
      for (int t = 0; t < taps; ++t) {
        sum = fused(splat(weights[t]), load(rows + t * stride + i), sum);
      }
      store(out + i, sum);
    }
  });
}

void blend_columns(const float* row, ptrdiff_t row_plane, const ColumnTaps& columns, int n,
                   float* __restrict out, ptrdiff_t plane) {
  with_constant<2, 3, 4>(columns.count, [=](auto taps) {
    for (int x = 0; x < n; x += L) {
      const int* first = columns.first + x;
      const Ints offsets = load<Ints>(first) - first[0];
      const auto blend = [&](auto pick) {
        const float* from = row + (first[0] - columns.origin);
        Vec sums[3] = {};
        for (int t = 0; t < taps; ++t) {
          const Vec weights = load(columns.weights + t * columns.stride + x);
          UNROLL for (int c = 0; c < 3; ++c) {
            sums[c] = fused(weights, pick(from + c * row_plane, t), sums[c]);
          }
        }
        UNROLL for (int c = 0; c < 3; ++c) store(out + c * plane + x, sums[c]);
      };
      const int span = first[L - 1] - first[0];
      if (span + taps <= 2 * L) {
        blend([&](const float* from, int t) { return pick_floats(from, offsets + t); });
      } else if (span < 2 * L) {
        blend([&](const float* from, int t) { return pick_floats(from + t, offsets); });
      } else {
        blend([&](const float* from, int t) {
          Vec picked{};
          for (int i = 0; i < smaller(L, n - x); ++i) picked[i] = from[offsets[i] + t];
          return picked;
        });
      }
    }
  });
}

void round_pixels(const float* row, ptrdiff_t plane, int n, std::uint8_t* out) {
  for (int x = 0; x < n; x += L) {
    Ints pixels{};
    UNROLL for (int c = 0; c < 3; ++c) {
      const Vec colour = smaller(larger(load(row + c * plane + x), splat(0)), splat(255));
      pixels |= __builtin_convertvector(colour + 0.5f, Ints) << 8 * c;
    }
    store_pixels(out + 3 * x, pixels);
  }
}

// Works down L columns at a time, whose shuffles then stay in registers.
void sample_bytes(const BilinearRow* rows, int row_count, const BilinearColumns& columns, int n,
                  std::uint8_t* out, ptrdiff_t stride) {
  for (int x = 0; x < n; x += L) {
    int starts[L / 4];
    Ints offsets = 3 * (load<Ints>(columns.left + x) - columns.origin);
    const Ints window = lane_numbers<Ints>(Lanes{}) >> 2;
    UNROLL for (int i = 0; i < L / 4; ++i) {
      const int left = columns.left[x + 4 * i] - columns.origin;
      starts[i] = smaller(3 * left, 3 * columns.available - 19);
      offsets -= (window == i) & starts[i];
    }
    const Ints picks[3] = {byte_picks(offsets), byte_picks(offsets + 1), byte_picks(offsets + 2)};
    const Vec right = load(columns.right_share + x);
    const Vec left = 1 - right;
    const auto read = [&](const std::uint8_t* from, Vec(*sides)[3]) {
      UNROLL for (int side = 0; side < 2; ++side) {
        const Windows windows = load_windows(from + 3 * side, starts);
        UNROLL for (int c = 0; c < 3; ++c) sides[side][c] = pick_bytes(windows, picks[c]);
      }
    };
    Vec corners[4][3] = {};
    const std::uint8_t* lower = nullptr;
    for (int y = 0; y < row_count; ++y) {
      const BilinearRow row = rows[y];
      if (row.upper == lower) {
        UNROLL for (int i = 0; i < 6; ++i) corners[i / 3][i % 3] = corners[2 + i / 3][i % 3];
      } else {
        read(row.upper, corners);
      }
      lower = row.lower;
      read(lower, corners + 2);
      // The processor does not follow so many rows at once.
      constexpr int kAhead = 256;
      __builtin_prefetch(lower + starts[0] + kAhead);
      __builtin_prefetch(out + y * stride + 3 * x + kAhead, 1);
      const Vec shares[4] = {row.upper_share * left, row.upper_share * right,
                             row.lower_share * left, row.lower_share * right};
      Ints pixels{};
      UNROLL for (int c = 0; c < 3; ++c) {
        Vec sum = unfused(shares[0], corners[0][c]);
        UNROLL for (int k = 1; k < 4; ++k) sum += unfused(shares[k], corners[k][c]);
        pixels |= __builtin_convertvector(sum, Ints) << 8 * c;
      }
      store_pixels(out + y * stride + 3 * x, pixels);
    }
  }
}

}  // namespace image
}  // namespace
}  // namespace sparselets::detail
