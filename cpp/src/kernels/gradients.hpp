// The length and direction of each pixel's gradient, in its strongest colour.
#pragma once

#include "resample.hpp"

namespace sparselets::detail {
namespace {
namespace image {

INLINE Vec absolute(Vec value) { return Vec(Ints(value) & 0x7fffffff); }

// A gradient takes a long chain of steps. Two passes over this many pixels halve it, which lets the
// processor overlap more of them.
constexpr int kPassPixels = 256;

// The bin, times kBinUnit, of a gradient that is steeper than `steep` of the four slopes between
// voc-release4's directions. One that points `up` is turned by half, and may then point `back`.
template <class V>
INLINE V turned_bin(V steep, V back, V up) {
  const V half_turn = V{} + kBins / 2;
  // Only AVX-512 can work under a mask; elsewhere a blend costs more than arithmetic.
  V bin = L == 16 ? (back ? half_turn - steep : steep) : (steep ^ back) + (back & (half_turn + 1));
  bin = L == 16 ? (up ? bin + half_turn : bin) : bin + (up & half_turn);
  static_assert(kBinUnit == 1 << 3);
  return bin == kBins ? V{} : bin << 3;
}

// Counts the lanes of a mask.
template <class V>
INLINE V count_where(V mask, V count) {
  return L == 16 ? (mask ? count + 1 : count) : count - mask;
}

INLINE Bytes orientation(Vec gx, Vec gy) {
  // No 8-bit gradient is within a float's error of these.
  constexpr float kSlopes[] = {603.0 / 3420, 1737.0 / 3008, 2660.0 / 2232, 3264.0 / 1188};
  Ints steep{};
  UNROLL for (const float slope : kSlopes) steep =
      count_where(absolute(gy) > absolute(gx) * slope, steep);
  // No difference of pixels is a negative zero.
  const Vec turned_x = Vec(Ints(gx) ^ (Ints(gy) & ~0x7fffffff));
  return narrow(turned_bin(steep, turned_x < 0, gy < 0));
}

INLINE void strongest_gradient(const PixelRows<float>& rows, ptrdiff_t plane, int x, Vec& across,
                               Vec& down) {
  Vec gx{};
  Vec gy{};
  Vec best{};
  UNROLL for (int c = 0; c < 3; ++c) {
    const ptrdiff_t at = c * plane + x;
    const Vec dx = load(rows.middle + at + 1) - load(rows.middle + at - 1);
    const Vec dy = load(rows.below + at) - load(rows.above + at);
    const Vec length = fused(dx, dx, dy * dy);
    gx = c == 0 ? dx : length > best ? dx : gx;
    gy = c == 0 ? dy : length > best ? dy : gy;
    best = c == 0 ? length : larger(length, best);
  }
  // Resizing leaves rounding noise in flat regions, which normalisation would blow up.
  constexpr float kNoise = 2e-4f;
  across = absolute(gx) < kNoise ? Vec{} : gx;
  down = absolute(gy) < kNoise ? Vec{} : gy;
}

void gradients(const PixelRows<float>& rows, ptrdiff_t plane, int n, float* magnitude,
               std::uint8_t* bin) {
  for (int first = 0; first < n; first += kPassPixels) {
    const int vectors = (smaller(kPassPixels, n - first) + L - 1) / L;
    Vec gx[kPassPixels / L];
    Vec gy[kPassPixels / L];
    for (int i = 0; i < vectors; ++i) strongest_gradient(rows, plane, first + i * L, gx[i], gy[i]);
    for (int i = 0; i < vectors; ++i) {
      store(bin + first + i * L, orientation(gx[i], gy[i]));
      store(magnitude + first + i * L, square_root(gx[i] * gx[i] + gy[i] * gy[i]));
    }
  }
}

// Interleaves the low or high halves of each sixteen bytes, Width bytes at a time.
template <int Width, int High, int... I>
INLINE Windows zip_bytes(Windows a, Windows b, std::integer_sequence<int, I...>) {
  return SHUFFLE(a, b,
                 (I / 16 * 16 + 8 * High + I % 16 / (2 * Width) * Width + I % Width +
                  I / Width % 2 * 4 * L)...);
}

// Four reds, four greens and four blues in each window.
template <int... I>
INLINE Windows by_colour(Windows pixels, std::integer_sequence<int, I...>) {
  return SHUFFLE(pixels, pixels, (I / 16 * 16 + I % 4 * 3 + I % 16 / 4)...);
}

// From lanes of the bytes right, left, below and above, to lanes of dx and dy in 16 bits each.
INLINE Ints differences(Windows neighbours) {
#if defined(__AVX512F__)
  return Ints(_mm512_maddubs_epi16(__m512i(neighbours), _mm512_set1_epi16(-255)));
#elif defined(__AVX2__)
  return Ints(_mm256_maddubs_epi16(__m256i(neighbours), _mm256_set1_epi16(-255)));
#else
  return Ints((Shorts(neighbours) & 255) - (Shorts(neighbours) >> 8 & 255));
#endif
}

INLINE Ints low_half(Ints pairs) {
  using Unsigned = std::uint32_t __attribute__((vector_size(4 * L)));
  return Ints(Unsigned(pairs) << 16) >> 16;
}

INLINE Ints squared_length(Ints pairs) {
#if defined(__AVX512F__)
  return Ints(_mm512_madd_epi16(__m512i(pairs), __m512i(pairs)));
#elif defined(__AVX2__)
  return Ints(_mm256_madd_epi16(__m256i(pairs), __m256i(pairs)));
#else
  return low_half(pairs) * low_half(pairs) + (pairs >> 16) * (pairs >> 16);
#endif
}

// Of L pixels, as pairs of dx and dy. The later colour wins a tie where `later` is -1.
template <class Load>
INLINE Ints strongest_pairs(const PixelRows<std::uint8_t>& rows, int x, Load load_at, Ints later) {
  constexpr LanesOf<Windows> bytes;
  const Windows right = by_colour(load_at(rows.middle + 3 * x + 3), bytes);
  const Windows left = by_colour(load_at(rows.middle + 3 * x - 3), bytes);
  const Windows below = by_colour(load_at(rows.below + 3 * x), bytes);
  const Windows above = by_colour(load_at(rows.above + 3 * x), bytes);
  const Windows across = zip_bytes<1, 0>(right, left, bytes);
  const Windows down = zip_bytes<1, 0>(below, above, bytes);
  const Windows colours[3] = {zip_bytes<2, 0>(across, down, bytes),
                              zip_bytes<2, 1>(across, down, bytes),
                              zip_bytes<2, 0>(zip_bytes<1, 1>(right, left, bytes),
                                              zip_bytes<1, 1>(below, above, bytes), bytes)};
  Ints gradient = differences(colours[0]);
  Ints best = squared_length(gradient);
  UNROLL for (int c = 1; c < 3; ++c) {
    const Ints other = differences(colours[c]);
    const Ints length = squared_length(other);
    gradient = length - later > best ? other : gradient;
    best = larger(length, best);
  }
  return gradient;
}

// The bins of 2 * L pairs.
INLINE void store_orientations(std::uint8_t* to, Ints first, Ints second) {
  // The least ratios of two bytes that pass the four slopes.
  constexpr Short kRises[] = {3, 41, 87, 11};
  constexpr Short kRuns[] = {17, 71, 73, 4};
  const Shorts gx = alternate<0>(Shorts(first), Shorts(second), LanesOf<Shorts>{});
  const Shorts gy = alternate<1>(Shorts(first), Shorts(second), LanesOf<Shorts>{});
  const Shorts ax = gx < 0 ? -gx : gx;
  const Shorts ay = gy < 0 ? -gy : gy;
  Shorts flat{};
  UNROLL for (int k = 0; k < 4; ++k) flat = count_where(ax * kRises[k] > ay * kRuns[k], flat);
  using TwiceBytes = std::uint8_t __attribute__((vector_size(2 * L)));
  const Shorts bins = turned_bin(4 - flat, (gy < 0 ? -gx : gx) < 0, gy < 0);
  store(to, __builtin_convertvector(bins, TwiceBytes));
}

void byte_gradients(const PixelRows<std::uint8_t>& rows, int n, int later, float* magnitude,
                    std::uint8_t* bin) {
  for (int first = 0; first < n; first += kPassPixels) {
    const int vectors = (smaller(kPassPixels, n - first) + L - 1) / L;
    Ints pairs[kPassPixels / L + 1];
    for (int i = 0; i < vectors; ++i) {
      const int x = first + i * L;
      __builtin_prefetch(rows.below + (rows.below - rows.middle) + 3 * x);  // for the next row
      const auto whole = [](const std::uint8_t* from) { return load_pixels(from); };
      const auto last = [&](const std::uint8_t* from) { return load_last_pixels(from, n - x); };
      pairs[i] = 3 * x + 4 * L <= 3 * smaller(n, later)
                     ? strongest_pairs(rows, x, whole, Ints{} - 1)
                     : strongest_pairs(rows, x, last, lanes_before<Ints>(later - x));
    }
    pairs[vectors] = Ints{};
    for (int i = 0; i < vectors; i += 2) {
      store_orientations(bin + first + i * L, pairs[i], pairs[i + 1]);
      UNROLL for (int k = i; k < i + 2; ++k) {
        const Vec squared = __builtin_convertvector(squared_length(pairs[k]), Vec);
        store(magnitude + first + k * L, square_root(squared));
      }
    }
  }
}

}  // namespace image
}  // namespace
}  // namespace sparselets::detail
