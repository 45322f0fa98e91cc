// Moves pixels between interleaved RGB bytes and vectors of one colour.
#pragma once

#include "simd.hpp"

namespace sparselets::detail {
namespace {
namespace image {

// Calls work(count) with a constant, if it is one of those listed, so that loops unroll.
template <int... Usual, class Work>
INLINE void with_constant(int count, Work work) {
  const bool usual =
      ((count == Usual && (work(std::integral_constant<int, Usual>{}), true)) || ...);
  if (!usual) work(count);
}

// Sixteen bytes for each four lanes: the reach of a byte shuffle on every processor.
using Windows = std::uint8_t __attribute__((vector_size(4 * L)));

// The windows that begin `starts` bytes into a row.
INLINE Windows load_windows(const std::uint8_t* row, const int* starts) {
#if defined(__AVX512F__)
  __m512i all = _mm512_maskz_broadcast_i32x4(0xffff, load<__m128i>(row + starts[0]));
  UNROLL for (int i = 1; i < 4; ++i) {
    all = _mm512_mask_broadcast_i32x4(all, 0xf << 4 * i, load<__m128i>(row + starts[i]));
  }
  return Windows(all);
#elif defined(__AVX2__)
  return Windows(_mm256_set_m128i(load<__m128i>(row + starts[1]), load<__m128i>(row + starts[0])));
#else
  return load<Windows>(row + starts[0]);
#endif
}

// The windows of L neighbouring pixels. It reads 4 * L bytes.
INLINE Windows load_pixels(const std::uint8_t* from) {
#if defined(__AVX512F__)
  const Ints words = load<Ints>(from);
  return Windows(SHUFFLE(words, words, 0, 1, 2, 3, 3, 4, 5, 6, 6, 7, 8, 9, 9, 10, 11, 12));
#else
  constexpr int kStarts[] = {0, 12};
  return load_windows(from, kStarts);
#endif
}

// The same where only `n` pixels may be read.
INLINE Windows load_last_pixels(const std::uint8_t* from, int n) {
  const int bytes = 3 * smaller(n, L);
  std::uint8_t copy[4 * L] = {};
#if defined(__AVX512F__)
  store(copy, _mm512_maskz_loadu_epi8((1ull << bytes) - 1, from));
#else
  if (3 * n >= 4 * L) return load_pixels(from);
  __builtin_memcpy(copy, from, bytes);
#endif
  return load_pixels(copy);
}

// For pick_bytes: each lane's byte within its window, and zeros above it.
INLINE Ints byte_picks(Ints offsets) { return (offsets & 15) | ~0x7f7f7fff; }

INLINE Vec pick_bytes(Windows windows, Ints picks) {
#if defined(__AVX512F__)
  const Ints picked = Ints(_mm512_shuffle_epi8(__m512i(windows), __m512i(picks)));
#elif defined(__AVX2__)
  const Ints picked = Ints(_mm256_shuffle_epi8(__m256i(windows), __m256i(picks)));
#elif defined(SPARSELETS_NEON)
  const Ints picked = Ints(vqtbl1q_u8(uint8x16_t(windows), uint8x16_t(picks)));
#else
  Ints picked{};
  UNROLL for (int i = 0; i < L; ++i) picked[i] = windows[picks[i] & 15];
#endif
  return __builtin_convertvector(picked, Vec);
}

// One colour of what load_pixels gives.
INLINE Vec colour_of(Windows pixels, int colour) {
  return pick_bytes(pixels, byte_picks((lane_numbers<Ints>(Lanes{}) & 3) * 3 + colour));
}

// Writes 3 * L bytes from lanes of red + (green << 8) + (blue << 16), and spoils L more.
INLINE void store_pixels(std::uint8_t* to, Ints pixels) {
#if defined(__AVX2__) || defined(SPARSELETS_NEON)
  const Ints lane = lane_numbers<Ints>(Lanes{});
  const Ints place = lane & 3;
  const Ints picks = place == 0   ? Ints{} + 0x04020100
                     : place == 1 ? 0x09080605
                                  : Ints{} + 0x0e0d0c0a;
#endif
#if defined(__AVX512F__)
  const Ints words = Ints(_mm512_shuffle_epi8(__m512i(pixels), __m512i(picks)));
  store(to, SHUFFLE(words, words, 0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0));
#elif defined(__AVX2__)
  const Ints words = Ints(_mm256_shuffle_epi8(__m256i(pixels), __m256i(picks)));
  store(to, SHUFFLE(words, words, 0, 1, 2, 4, 5, 6, 0, 0));
#elif defined(SPARSELETS_NEON)
  store(to, vqtbl1q_u8(uint8x16_t(pixels), uint8x16_t(picks)));
#else
  UNROLL for (int i = 0; i < L; ++i) store(to + 3 * i, std::int32_t{pixels[i]});
#endif
}

// Lane i is from[offsets[i]], for offsets below 2 * L.
INLINE Vec pick_floats(const float* from, Ints offsets) {
#if defined(__AVX512F__)
  return _mm512_permutex2var_ps(load(from), __m512i(offsets), load(from + L));
#elif defined(__AVX2__)
  return _mm256_blendv_ps(_mm256_permutevar8x32_ps(load(from), __m256i(offsets)),
                          _mm256_permutevar8x32_ps(load(from + L), __m256i(offsets)),
                          __m256(_mm256_slli_epi32(__m256i(offsets), 28)));
#elif defined(SPARSELETS_NEON)
  const uint8x16x2_t both = {{load<uint8x16_t>(from), load<uint8x16_t>(from + L)}};
  return Vec(vqtbl2q_u8(both, uint8x16_t(offsets * 0x04040404 + 0x03020100)));
#else
  return Vec{from[offsets[0]], from[offsets[1]], from[offsets[2]], from[offsets[3]]};
#endif
}

}  // namespace image
}  // namespace
}  // namespace sparselets::detail
