// Estimates of scores in 8 bits, one position per lane. After the projection all is in integers,
// and so the same on every kernel set.
#pragma once

#include "rescore.hpp"
#include "simd.hpp"

namespace sparselets::detail {
namespace {
namespace detection {

using WholeBytes = std::uint8_t __attribute__((vector_size(4 * L)));
using HalfBytes = std::uint8_t __attribute__((vector_size(2 * L)));

template <class V, class T>
INLINE V clamped(V value, T low, T high) {
  return smaller(larger(value, low - V{}), high - V{});
}

void project_cells(const float* const* cells, ptrdiff_t n, const float* weights, int pairs,
                   std::uint8_t* out, ptrdiff_t pair_stride) {
  constexpr int kRow = kCellChannels + 1;
  for (ptrdiff_t i = 0; i < n; i += L) {
    const float* const* later = cells + smaller(i + 32, n - L);
    UNROLL for (int j = 0; j < L; ++j) {
      __builtin_prefetch(later[j]);
      __builtin_prefetch(later[j] + kCellChannels / 2);
    }
    Vec channels[kCellChannels];
    UNROLL for (int c = 0; c < kCellChannels; c += L) {
      UNROLL for (int j = 0; j < L; ++j) channels[c + j] = load(cells[i + j] + c);
      transpose(channels + c);
    }
    for (int pair = 0; pair < pairs; ++pair) {
      const float* w = weights + 2 * pair * kRow;
      Vec sums[2][4] = {{splat(w[kCellChannels])}, {splat(w[kRow + kCellChannels])}};
      UNROLL for (int c = 0; c < kCellChannels; ++c) {
        sums[0][c % 4] += channels[c] * w[c];
        sums[1][c % 4] += channels[c] * w[kRow + c];
      }
      const auto byte = [](const Vec* s) __attribute__((always_inline)) {
        return __builtin_convertvector(clamped((s[0] + s[1]) + (s[2] + s[3]), 0.0f, 255.0f), Ints);
      };
      store(out + pair * pair_stride + 2 * i,
            __builtin_convertvector(byte(sums[0]) | byte(sums[1]) << 8, HalfShorts));
    }
  }
}

void fold_bytes(const std::uint8_t* first, const std::uint8_t* second, Short flips, ptrdiff_t n,
                std::uint8_t* out) {
  for (ptrdiff_t i = 0; i < n; i += sizeof(WholeBytes)) {
    const WholeBytes a = load<WholeBytes>(first + i);
    const WholeBytes b = WholeBytes(load<Shorts>(second + i) ^ flips);
    store(out + i, (a | b) - ((a ^ b) >> 1));
  }
}

// Two vectors of values from -128 to 127, or beyond and then clipped, as bytes from 0 to 255.
INLINE void store_bytes(std::uint8_t* to, Shorts a, Shorts b) {
#if defined(__AVX512F__)
  const __m512i order = _mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0);
  const __m512i packed = _mm512_packs_epi16(__m512i(a), __m512i(b));
  store(to, WholeBytes(_mm512_maskz_permutexvar_epi64(0xff, order, packed)) ^ 128);
#elif defined(__AVX2__)
  const __m256i packed = _mm256_packs_epi16(__m256i(a), __m256i(b));
  store(to, WholeBytes(_mm256_permute4x64_epi64(packed, 0xd8)) ^ 128);
#else
  store(to, __builtin_convertvector(clamped(a, Short{-128}, Short{127}), HalfBytes) ^ 128);
  store(to + 2 * L, __builtin_convertvector(clamped(b, Short{-128}, Short{127}), HalfBytes) ^ 128);
#endif
}

// The same, with a's bytes and b's in turn.
INLINE void store_byte_pairs(std::uint8_t* to, Shorts a, Shorts b) {
  const Shorts low = clamped(a, Short{-128}, Short{127}) & 255;
  const Shorts high = clamped(b, Short{-128}, Short{127}) * 256;
  store(to, WholeBytes(low | high) ^ 128);
}

// The sums of one group of rows at `Count` vectors of positions.
template <int Count>
using BlockSums = Shorts[kByteRows][Count];

template <int Count>
INLINE void sum_pairs(const ByteProduct& p, int row, const std::uint8_t* in, bool odd,
                      BlockSums<Count>& sums) {
  UNROLL for (int r = 0; r < kByteRows; ++r) {
    const Short start = odd ? p.scales[row + r].odd_start : p.scales[row + r].start;
    UNROLL for (int v = 0; v < Count; ++v) sums[r][v] = start - Shorts{};
  }
  const int begin = odd ? p.pairs - p.odd_pairs : 0;
  const int end = odd ? p.pairs : p.pairs - p.odd_pairs;
  const std::int32_t* weights = p.weights + ptrdiff_t{row} * p.pairs + begin * kByteRows;
  for (int pair = begin; pair < end; ++pair, weights += kByteRows) {
    const std::uint8_t* from = in + p.offsets[pair];
    // The groups of rows share out the fetching of the next chunk.
    if (Count == 4) __builtin_prefetch(from + p.in_chunk_stride + row / kByteRows % 4 * kByteLine);
    Shorts inputs[Count];
    UNROLL for (int v = 0; v < Count; ++v) inputs[v] = load<Shorts>(from + sizeof(Shorts) * v);
    UNROLL for (int r = 0; r < kByteRows; ++r) {
      const Shorts weight = repeat<Shorts>(weights + r);
      UNROLL for (int v = 0; v < Count; ++v) {
        sums[r][v] = plus(sums[r][v], byte_products(inputs[v], weight));
      }
    }
  }
}

template <int Count>
INLINE void multiply_block(const ByteProduct& p, int row, const std::uint8_t* in, ptrdiff_t chunk,
                           int position) {
  constexpr int W = kLanes<Short>;
  BlockSums<Count> sums;
  sum_pairs<Count>(p, row, in, false, sums);
  std::uint8_t* out = p.out + chunk * p.out_chunk_stride;
  if (p.odd_pairs) {
    BlockSums<Count> odd;
    sum_pairs<Count>(p, row, in, true, odd);
    UNROLL for (int i = 0; i < kByteRows * Count; i += 2) {
      const int r = i / Count;
      const int v = i % Count;
      const int shift = p.scales[row + r].shift;
      std::uint8_t* to = out + 2 * (row + r) * p.out_stride + position + W * v;
      store_bytes(to, plus(sums[r][v], odd[r][v]) >> shift,
                  plus(sums[r][v + 1], odd[r][v + 1]) >> shift);
      store_bytes(to + p.out_stride, minus(sums[r][v], odd[r][v]) >> shift,
                  minus(sums[r][v + 1], odd[r][v + 1]) >> shift);
    }
    return;
  }
  UNROLL for (int r = 0; r < kByteRows; ++r) {
    UNROLL for (int v = 0; v < Count; ++v) sums[r][v] >>= p.scales[row + r].shift;
  }
  if (p.paired) {
    UNROLL for (int i = 0; i < kByteRows / 2 * Count; ++i) {
      const int pair = i / Count;
      const int v = i % Count;
      store_byte_pairs(out + (row / 2 + pair) * p.out_stride + 2 * (position + W * v),
                       sums[2 * pair][v], sums[2 * pair + 1][v]);
    }
  } else {
    UNROLL for (int i = 0; i < kByteRows * Count; i += 2) {
      const int r = i / Count;
      const int v = i % Count;
      store_bytes(out + (row + r) * p.out_stride + position + W * v, sums[r][v], sums[r][v + 1]);
    }
  }
}

void multiply_bytes(const ByteProduct& product) {
  constexpr int W = kLanes<Short>;
  constexpr int kVectors = L == 16 ? 4 : 2;
  const ByteProduct p = product;  // stores of bytes could alias the original
  for (ptrdiff_t chunk = 0; chunk * kByteChunk < p.positions; ++chunk) {
    const int size = int(smaller<ptrdiff_t>(kByteChunk, p.positions - chunk * kByteChunk));
    for (int position = 0; position < size; position += kVectors * W) {
      const std::uint8_t* in = p.in + chunk * p.in_chunk_stride + 2 * position;
      for (int row = 0; row < p.rows; row += kByteRows) {
        if (kVectors == 2 || size == kByteChunk) {
          multiply_block<kVectors>(p, row, in, chunk, position);
        } else {
          multiply_block<2>(p, row, in, chunk, position);
        }
      }
    }
  }
}

// a - b, or 0 where that is negative.
INLINE WholeBytes less_cost(WholeBytes a, WholeBytes b) {
#if defined(__AVX512F__)
  return WholeBytes(_mm512_subs_epu8(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return WholeBytes(_mm256_subs_epu8(__m256i(a), __m256i(b)));
#else
  return larger(a, b) - b;
#endif
}

template <int Count>
INLINE void best_moves_by(const std::uint8_t* in, const ByteMove* moves, int count,
                          ptrdiff_t phase_stride, ptrdiff_t cell_stride, ptrdiff_t i, ptrdiff_t n,
                          std::uint8_t* out, WholeBytes& peak) {
  constexpr int W = sizeof(WholeBytes);
  for (; i + Count * W <= n; i += Count * W) {
    WholeBytes best[Count] = {};
    for (const ByteMove* move = moves; move != moves + count; ++move) {
      const std::uint8_t* from = in + i + move->phase * phase_stride + move->shift * cell_stride;
      const WholeBytes cost = move->cost - WholeBytes{};
      UNROLL for (int v = 0; v < Count; ++v) {
        best[v] = larger(best[v], less_cost(load<WholeBytes>(from + v * W), cost));
      }
    }
    UNROLL for (int v = 0; v < Count; ++v) {
      store(out + i + v * W, best[v]);
      peak = larger(peak, best[v]);
    }
  }
  if constexpr (Count > 1) {
    best_moves_by<Count / 2>(in, moves, count, phase_stride, cell_stride, i, n, out, peak);
  }
}

int best_byte_moves(const std::uint8_t* in, const ByteMove* moves, int count,
                    ptrdiff_t phase_stride, ptrdiff_t cell_stride, ptrdiff_t n, std::uint8_t* out) {
  WholeBytes peak = {};
  best_moves_by<8>(in, moves, count, phase_stride, cell_stride, 0, n, out, peak);
  const Ints even = Ints(larger(Shorts(peak) & 255, (Shorts(peak) >> 8) & 255));
  return reduce(larger(even & 255, even >> 16), [](Ints a, Ints b) { return larger(a, b); });
}

INLINE Shorts widen_bytes(const std::uint8_t* from) {
#if defined(__AVX512F__)
  return Shorts(_mm512_cvtepu8_epi16(load<__m256i>(from)));
#elif defined(__AVX2__)
  return Shorts(_mm256_cvtepu8_epi16(load<__m128i>(from)));
#else
  return __builtin_convertvector(load<HalfBytes>(from), Shorts);
#endif
}

void add_bytes(const std::uint8_t* in, ptrdiff_t in_stride, int rows, int begin, int end,
               Short zero, Short weight, Short* out, ptrdiff_t out_stride) {
  constexpr int W = kLanes<Short>;
  for (int x = begin / W * W; x < end; x += W) {
    const Shorts weights =
        weight & lanes_before<Shorts>(end - x) & ~lanes_before<Shorts>(begin - x);
    const std::uint8_t* from = in + (x - begin);
    Short* to = out + x;
    for (int y = 0; y < rows; ++y, from += in_stride, to += out_stride) {
      store(to, plus(load<Shorts>(to), times((widen_bytes(from) - zero) * 128, weights)));
    }
  }
}

int find_shorts_above(const Short* in, int n, Short threshold, int* indices) {
  constexpr int W = kLanes<Short>;
  int found = 0;
  for (int i = 0; i < n; i += W) {
    const Ints above = Ints(load<Shorts>(in + i) > threshold);
    if (!any(above != 0)) continue;
    for (int j = i; j < smaller(i + W, n); ++j) {
      indices[found] = j;
      found += in[j] > threshold;
    }
  }
  return found;
}

constexpr EstimateKernels kEstimateKernels = {project_cells,   fold_bytes, multiply_bytes,
                                              best_byte_moves, add_bytes,  find_shorts_above};

}  // namespace detection
}  // namespace
}  // namespace sparselets::detail
