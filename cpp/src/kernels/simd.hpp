// Vector types for the set being compiled.
//
// Everything under kernels/ has internal linkage and uses no standard-library template: the linker
// would merge those across instruction sets and run AVX code on a processor without it.
#pragma once

#include <utility>

#include "kernels.hpp"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")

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

constexpr float kInfinity = __builtin_huge_valf();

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

template <int... I>
INLINE Ints lane_numbers(std::integer_sequence<int, I...>) {
  return Ints{I...};
}

// Writes the first n lanes. The others are read and written back, so the memory must be ours.
INLINE void store_first(float* to, Vec value, int n) {
  store(to, lane_numbers(Lanes{}) < n ? value : load(to));
}

INLINE Vec widen(const std::uint8_t* from) {
#if defined(__AVX512F__)
  const Ints wide = Ints(_mm512_maskz_cvtepu8_epi32(0xffff, load<__m128i>(from)));
#elif defined(__AVX2__)
  const Ints wide = Ints(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<long long>(from))));
#else
  const Ints wide = {from[0], from[1], from[2], from[3]};
#endif
  return __builtin_convertvector(wide, Vec);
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

template <int Distance, int... I>
INLINE Vec swap_lanes(Vec a, std::integer_sequence<int, I...>) {
  return SHUFFLE(a, a, (I ^ Distance)...);
}

template <int Distance = L / 2, class Op>
INLINE float reduce(Vec value, Op op) {
  value = op(value, swap_lanes<Distance>(value, Lanes{}));
  if constexpr (Distance == 1) {
    return value[0];
  } else {
    return reduce<Distance / 2>(value, op);
  }
}

// Every second lane of a followed by b, starting at Phase.
template <int Phase, int... I>
INLINE Vec alternate(Vec a, Vec b, std::integer_sequence<int, I...>) {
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
  v[0] = zip<0>(a, c, lanes), v[1] = zip<1>(a, c, lanes);
  v[2] = zip<0>(b, d, lanes), v[3] = zip<1>(b, d, lanes);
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
