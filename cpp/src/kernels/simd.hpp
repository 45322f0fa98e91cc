// Vector types for the set being compiled.
//
// Everything under kernels/ has internal linkage and uses no standard-library function: the linker
// would merge those across instruction sets and run AVX code on a processor without it.
#pragma once

#include <type_traits>
#include <utility>

#include "kernels.hpp"

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(SPARSELETS_NEON)
#include <arm_neon.h>
#endif

// With a check on every access, unrolled kernels would be slow to compile.
#ifdef SPARSELETS_SANITIZE
#define INLINE inline
#define UNROLL
#else
#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#endif

namespace sparselets::detail {
namespace {

#if defined(__AVX512F__)
constexpr int L = 16;
#elif defined(__AVX2__)
constexpr int L = 8;
#else
constexpr int L = 4;
#endif

#if defined(__AVX512F__) || defined(SPARSELETS_NEON)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

using Vec = float __attribute__((vector_size(4 * L)));
using Ints = std::int32_t __attribute__((vector_size(4 * L)));
using Bytes = std::uint8_t __attribute__((vector_size(L)));
using Quad = float __attribute__((vector_size(16)));
using Lanes = std::make_integer_sequence<int, L>;

using Shorts = Short __attribute__((vector_size(4 * L)));
using HalfShorts = Short __attribute__((vector_size(2 * L)));

// A whole vector of floats or of Shorts.
template <class T>
using VecOf = std::conditional_t<sizeof(T) == 4, Vec, Shorts>;
template <class T>
constexpr int kLanes = 4 * L / sizeof(T);
template <class V>
using LanesOf = std::make_integer_sequence<int, sizeof(V) / sizeof(V{}[0])>;

#if defined(__clang__) || __GNUC__ >= 12
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a < b){__VA_ARGS__})
#endif

template <class T = Vec>
INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
INLINE void store(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class T = Vec>
INLINE T splat(float value) {
  return value - T{};
}

template <class T>
INLINE T larger(T a, T b) {
  return a > b ? a : b;
}

template <class T>
INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}

// Fills a vector with a 32-bit word.
template <class V>
INLINE V repeat(const void* word) {
  return V(Ints{} + load<std::int32_t>(word));
}

template <class Mask, int... I>
INLINE Mask lane_numbers(std::integer_sequence<int, I...>) {
  return Mask{I...};
}

// A mask of the lanes before the n-th.
template <class V>
INLINE auto lanes_before(ptrdiff_t n) {
  using Mask = decltype(V{} < V{});
  using Number = std::conditional_t<sizeof(V{}[0]) == 4, std::int32_t, Short>;
  return lane_numbers<Mask>(LanesOf<V>{}) <
         Number(larger<ptrdiff_t>(smaller<ptrdiff_t>(n, 2 * L), 0));
}

INLINE Vec times(Vec a, Vec b) { return a * b; }

// The product in units of 2^15, rounded.
INLINE Shorts times(Shorts a, Shorts b) {
#if defined(__AVX512F__)
  return Shorts(_mm512_mulhrs_epi16(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return Shorts(_mm256_mulhrs_epi16(__m256i(a), __m256i(b)));
#elif defined(SPARSELETS_NEON)
  return Shorts(vqrdmulhq_s16(int16x8_t(a), int16x8_t(b)));
#else
  UNROLL for (int i = 0; i < 2 * L; ++i) a[i] = Short((a[i] * b[i] + (1 << 14)) >> 15);
  return a;
#endif
}

INLINE Vec plus(Vec a, Vec b) { return a + b; }

// Wraps round, which does no harm to a sum that ends in range.
INLINE Shorts plus(Shorts a, Shorts b) {
  using Unsigned = std::uint16_t __attribute__((vector_size(4 * L)));
  return Shorts(Unsigned(a) + Unsigned(b));
}

INLINE Shorts minus(Shorts a, Shorts b) {
  using Unsigned = std::uint16_t __attribute__((vector_size(4 * L)));
  return Shorts(Unsigned(a) - Unsigned(b));
}

// Adds the products of floats to floats, or those of pairs of Shorts to 32-bit integers, which wrap
// round. Either kind of sum is held as a Vec.
INLINE Vec add_products(Vec sum, Vec a, Vec b) { return sum + a * b; }

#if defined(__AVX512F__)
INLINE Vec add_products(Vec sum, Shorts a, Shorts b) {
  // The one use of VNNI, which the dispatcher checks for. As assembly, it stays the only one.
  __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
#elif defined(__AVX2__)
INLINE Vec add_products(Vec sum, Shorts a, Shorts b) {
  return Vec(_mm256_add_epi32(__m256i(sum), _mm256_madd_epi16(__m256i(a), __m256i(b))));
}
#endif

// Writes the first n lanes. The others are read and written back, so the memory must be ours.
INLINE void store_first(float* to, Vec value, int n) {
  store(to, lanes_before<Vec>(n) ? value : load(to));
}

INLINE Vec widen(const float* from) { return load(from); }

INLINE Vec widen(const Short* from) {
#if defined(__AVX512F__)
  const Ints wide = Ints(_mm512_maskz_cvtepi16_epi32(0xffff, load<__m256i>(from)));
#elif defined(__AVX2__)
  const Ints wide = Ints(_mm256_cvtepi16_epi32(load<__m128i>(from)));
#else
  const Ints wide = __builtin_convertvector(load<HalfShorts>(from), Ints);
#endif
  return __builtin_convertvector(wide, Vec);
}

// Scaled and rounded. Adding 1.5 * 2^23 leaves the nearest integer in a float's low bits.
INLINE HalfShorts to_shorts(Vec value, float scale) {
  return __builtin_convertvector(Ints(value * scale + 12582912.0f), HalfShorts);
}

// For values from 0 to 255.
INLINE Bytes narrow(Ints value) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(__m256i(value)),
                                        _mm256_extracti128_si256(__m256i(value), 1));
  const __m128i bytes = _mm_packus_epi16(words, words);
  return load<Bytes>(&bytes);
#else
  return __builtin_convertvector(value, Bytes);
#endif
}

INLINE Vec square_root(Vec value) {
  UNROLL for (int i = 0; i < L; ++i) value[i] = __builtin_sqrtf(value[i]);
  return value;
}

INLINE bool any(Ints mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(__m256(mask));
#else
  return mask[0] | mask[1] | mask[2] | mask[3];
#endif
}

// Bit i is set if lane i of the mask is.
INLINE unsigned lane_bits(Ints mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(__m512i(mask));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(__m256(mask));
#else
  return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
#endif
}

// Writes the first n lanes. Unlike store_first, it does not wait for an overlapping store to end.
INLINE void store_lanes(float* to, Vec value, int n) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, __mmask16((1u << smaller(n, L)) - 1), value);
#else
  store_first(to, value, n);
#endif
}

// Stops the compiler from loading a value again for each use, or from reordering sums around it.
template <class V>
INLINE V in_register(V value) {
#if defined(__AVX2__)
  __asm__("" : "+v"(value));
#endif
  return value;
}

// Unsigned bytes times signed ones, with neighbouring products added. The sums must fit.
INLINE Shorts byte_products(Shorts positive, Shorts any_sign) {
#if defined(__AVX512F__)
  return Shorts(_mm512_maddubs_epi16(__m512i(positive), __m512i(any_sign)));
#elif defined(__AVX2__)
  return Shorts(_mm256_maddubs_epi16(__m256i(positive), __m256i(any_sign)));
#else
  const Shorts low = ((any_sign & 255) ^ 128) - 128;
  return plus((positive & 255) * low, ((positive >> 8) & 255) * (any_sign >> 8));
#endif
}

template <int Distance, class V, int... I>
INLINE V swap_lanes(V a, std::integer_sequence<int, I...>) {
  return SHUFFLE(a, a, (I ^ Distance)...);
}

template <int Distance = 1, class V, class Op>
INLINE auto reduce(V value, Op op) {
  if constexpr (Distance == LanesOf<V>::size()) {
    return value[0];
  } else {
    return reduce<2 * Distance>(op(value, swap_lanes<Distance>(value, LanesOf<V>{})), op);
  }
}

// Every second lane of a followed by b, starting at Phase.
template <int Phase, class V, int... I>
INLINE V alternate(V a, V b, std::integer_sequence<int, I...>) {
  return SHUFFLE(a, b, (2 * I + Phase)...);
}

// Interleaves the low or high halves of each group of four lanes.
template <int High, class T, int... I>
INLINE T zip(T a, T b, std::integer_sequence<int, I...>) {
  return SHUFFLE(a, b, (I / 4 * 4 + 2 * High + I % 4 / 2 + I % 2 * int(sizeof...(I)))...);
}

// Transposes each 4x4 block of four vectors.
template <class T>
INLINE void transpose4(T* v) {
  constexpr auto lanes = std::make_integer_sequence<int, sizeof(T) / 4>{};
  const T a = zip<0>(v[0], v[2], lanes), b = zip<1>(v[0], v[2], lanes);
  const T c = zip<0>(v[1], v[3], lanes), d = zip<1>(v[1], v[3], lanes);
  v[0] = zip<0>(a, c, lanes);
  v[1] = zip<1>(a, c, lanes);
  v[2] = zip<0>(b, d, lanes);
  v[3] = zip<1>(b, d, lanes);
}

template <int Block, int... I>
INLINE void swap_blocks(Vec* v, std::integer_sequence<int, I...>) {
  UNROLL for (int i = 0; i < L; ++i) {
    if (i & Block) continue;
    const Vec a = v[i], b = v[i + Block];
    v[i] = SHUFFLE(a, b, (I & Block ? L + I - Block : I)...);
    v[i + Block] = SHUFFLE(a, b, (I & Block ? L + I : I + Block)...);
  }
}

template <int Block = L / 2>
INLINE void transpose(Vec* v) {
  if constexpr (Block >= 4) {
    swap_blocks<Block>(v, Lanes{});
    transpose<Block / 2>(v);
  } else {
    UNROLL for (int i = 0; i < L; i += 4) transpose4(v + i);
  }
}

}  // namespace
}  // namespace sparselets::detail
