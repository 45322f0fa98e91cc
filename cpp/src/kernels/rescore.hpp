// Responses of one filter in bytes at a few positions, for screening.
#pragma once

#include "simd.hpp"

namespace sparselets::detail {
namespace {
namespace detection {

void quantise(const float* cells, int count, std::uint8_t* out) {
  for (int i = 0; i < count * kCellChannels; i += L) {
    const Ints rounded = __builtin_convertvector(load(cells + i) * kByteScale + 0.5f, Ints);
    store(out + i, narrow(rounded));
  }
}

// Neighbouring Shorts added.
INLINE Ints pair_sums(Shorts a) {
#if defined(__AVX512F__)
  return Ints(_mm512_madd_epi16(__m512i(a), _mm512_set1_epi16(1)));
#elif defined(__AVX2__)
  return Ints(_mm256_madd_epi16(__m256i(a), _mm256_set1_epi16(1)));
#else
  return (((Ints(a) & 0xffff) ^ 0x8000) - 0x8000) + (Ints(a) >> 16);
#endif
}

// Sums for a block of Rows x Cols positions, whose loads of the weights are shared.
template <int Rows, int Cols>
INLINE void sum_block(const Disc& disc, const std::uint8_t* features, Ints* out) {
  // A Short has room for one pair of channels, so vectors narrower than a cell take it in parts.
  constexpr int kStep = 4 * L < kCellChannels ? kCellChannels : 4 * L;
  const ptrdiff_t stride = disc.stride;
  const ptrdiff_t width = disc.cells * kCellChannels;
  UNROLL for (int first = 0; first < kStep; first += 4 * L) {
    const std::int8_t* weights = disc.weights;
    const std::uint8_t* row = features;
    Shorts sum[Rows * Cols] = {};
    for (int y = 0; y < disc.rows; ++y, row += stride, weights += width) {
      for (ptrdiff_t k = first; k < width; k += kStep) {
        const Shorts w = load<Shorts>(weights + k);
        UNROLL for (int i = 0; i < Rows * Cols; ++i) {
          const std::uint8_t* cell = row + i / Cols * stride + i % Cols * kCellChannels;
          sum[i] = plus(sum[i], byte_products(load<Shorts>(cell + k), w));
        }
      }
    }
    UNROLL for (int i = 0; i < Rows * Cols; ++i) {
      out[i] = (first ? out[i] : Ints{}) + pair_sums(sum[i]);
    }
  }
}

// Lane i gets the total of in[i], for the first `Count` of them, and the others 0.
template <int Count, int Width = L>
INLINE Ints totals(const Ints* in) {
  if constexpr (Count <= 0) {
    return Ints{};
  } else if constexpr (Width == 1) {
    return *in;
  } else {
    const Ints a = totals<Count, Width / 2>(in);
    const Ints b = totals<Count - Width / 2, Width / 2>(in + Width / 2);
    return alternate<0>(a, b, Lanes{}) + alternate<1>(a, b, Lanes{});
  }
}

template <int Count>
INLINE void store_totals(const Ints* in, float unit, float* out) {
  store(out, __builtin_convertvector(totals<Count>(in), Vec) * unit);
  if constexpr (Count > L) store_totals<Count - L>(in + L, unit, out + L);
}

// The best response less its cost, over a block with its corner at (y, x) of the square.
template <int Rows, int Cols>
float best_in_block(const Disc& disc, int y, int x) {
  Ints sums[Rows * Cols];
  float responses[Rows * Cols + L], best = -__builtin_huge_valf();
  sum_block<Rows, Cols>(disc, disc.features + y * disc.stride + x * kCellChannels, sums);
  store_totals<Rows * Cols>(sums, disc.unit, responses);
  UNROLL for (int i = 0; i < Rows; ++i) {
    float top = -__builtin_huge_valf();
    UNROLL for (int j = 0; j < Cols; ++j) {
      top = larger(top, responses[i * Cols + j] - disc.column_costs[x + j]);
    }
    best = larger(best, top - disc.row_costs[y + i]);
  }
  return best;
}

// A disc holds the moves of its square whose two lengths add up to radius + 1 at most.
float best_in_disc(int radius, const Disc& disc) {
  if (radius == 0) return best_in_block<1, 1>(disc, 0, 0);
  if (radius == 1) return best_in_block<3, 3>(disc, 0, 0);
  float best = -__builtin_huge_valf();
  for (int y = 0; y <= 2 * radius; ++y) {
    const int half = smaller(radius, radius + 1 - larger(y - radius, radius - y));
    const auto row = half == 3   ? best_in_block<1, 7>
                     : half == 2 ? best_in_block<1, 5>
                                 : best_in_block<1, 3>;
    best = larger(best, row(disc, y, radius - half));
  }
  return best;
}

}  // namespace detection
}  // namespace
}  // namespace sparselets::detail
