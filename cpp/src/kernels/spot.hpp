// Responses of one filter of HOG cells at a few positions, for rescoring.
#pragma once

#include "simd.hpp"

namespace sparselets::detail {
namespace {

template <int Count>
INLINE void dots_by(const float* weights, ptrdiff_t weight_stride, const float* features,
                    ptrdiff_t feature_stride, int rows, int cells, int count, float* out) {
  for (; count >= Count; count -= Count, features += Count * 32, out += Count) {
    Vec sum[Count][2] = {};
    for (int y = 0; y < rows; ++y) {
      const float *w = weights + y * weight_stride, *x = features + y * feature_stride;
      for (int k = 0; k < cells * 32; k += 2 * L) {
        const Vec a = load(w + k), b = load(w + k + L);
        UNROLL for (int i = 0; i < Count; ++i) {
          sum[i][0] += a * load(x + i * 32 + k);
          sum[i][1] += b * load(x + i * 32 + k + L);
        }
      }
    }
    UNROLL for (int i = 0; i < Count; ++i) {
      out[i] = reduce(sum[i][0] + sum[i][1], [](Vec a, Vec b) { return a + b; });
    }
  }
  if constexpr (Count > 1) {
    dots_by<Count - 1>(weights, weight_stride, features, feature_stride, rows, cells, count, out);
  }
}

// Responses at `count` neighbouring positions.
void dots(const float* weights, ptrdiff_t weight_stride, const float* features,
          ptrdiff_t feature_stride, int rows, int cells, int count, float* out) {
  dots_by<6>(weights, weight_stride, features, feature_stride, rows, cells, count, out);
}

void quantise(const float* cells, int count, std::uint8_t* out) {
  for (int i = 0; i < count * 32; i += L) {
    const Ints rounded = __builtin_convertvector(load(cells + i) * kByteScale + 0.5f, Ints);
    store(out + i, narrow(rounded));
  }
}

// Unsigned bytes times signed ones, with neighbouring products added.
INLINE Shorts byte_products(Shorts features, Shorts weights) {
#if defined(__AVX512F__)
  return Shorts(_mm512_maddubs_epi16(__m512i(features), __m512i(weights)));
#elif defined(__AVX2__)
  return Shorts(_mm256_maddubs_epi16(__m256i(features), __m256i(weights)));
#else
  const Shorts low = ((weights & 255) ^ 128) - 128;
  return plus((features & 255) * low, ((features >> 8) & 255) * (weights >> 8));
#endif
}

// With the width known, as Cells, neighbouring positions share their loads.
template <int Count, int Cells = 0>
void disc_row(const std::int8_t* weights, int rows, int width, const std::uint8_t* features,
              ptrdiff_t stride, float* out) {
  if constexpr (Cells == 0 && L >= 8) {
    if (width == 6) return disc_row<Count, 6>(weights, rows, width, features, stride, out);
  }
  const int cells = Cells ? Cells : width;
  Shorts sum[Count] = {};
  for (int y = 0; y < rows; ++y, features += stride, weights += cells * 32) {
    _Pragma("GCC unroll 6") for (int k = 0; k < cells * 32; k += 4 * L) {
      const Shorts w = load<Shorts>(weights + k);
      UNROLL for (int i = 0; i < Count; ++i) {
        sum[i] = plus(sum[i], byte_products(load<Shorts>(features + k + i * 32), w));
      }
    }
  }
  UNROLL for (int i = 0; i < Count; ++i) {
    const Ints pairs = (((Ints(sum[i]) & 0xffff) ^ 0x8000) - 0x8000) + (Ints(sum[i]) >> 16);
    out[i] = float(reduce(pairs, [](Ints a, Ints b) { return a + b; }));
  }
}

// Responses in 8 bits over a disc, written to out[row][kDiscSide]; the corners of its square get
// the lowest value. `features` is the square's top-left cell. `cells`, the filter's width, is even.
void disc(int radius, const std::int8_t* weights, int rows, int cells, const std::uint8_t* features,
          ptrdiff_t stride, float* out) {
  for (int y = 0; y < rows + 2 * radius; ++y) {
    for (int k = 0; k <= (cells + 2 * radius) * 32; k += 64)
      __builtin_prefetch(features + y * stride + k);
  }
  for (int i = 0; i < kDiscSide * kDiscSide; ++i) out[i] = -__builtin_huge_valf();
  for (int y = -radius; y <= radius; ++y, features += stride, out += kDiscSide) {
    const int half = smaller(radius, radius + 1 - larger(y, -y)), skip = radius - half;
    (half == 3   ? disc_row<7>
     : half == 2 ? disc_row<5>
                 : disc_row<3>)(weights, rows, cells, features + skip * 32, stride, out + skip);
  }
}

}  // namespace
}  // namespace sparselets::detail
