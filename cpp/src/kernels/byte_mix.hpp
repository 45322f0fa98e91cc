// The dense product of activations and atom responses in bytes, for proposals.
//
// A Short's lane holds one filter and takes two atoms a step. Both factors are scaled to a length
// of at most 181, so their product is below 2^15 and the sums may wrap round on the way.
#pragma once

#include "simd.hpp"

namespace sparselets::detail {
namespace {
namespace bank {

constexpr int kPositionsAtOnce = kRegisters == 32 ? 12 : 6;  // positions multiplied at once

using Words = std::uint32_t __attribute__((vector_size(4 * L)));

// Calls emit(pair, first, second) with each two values as whole numbers up to `largest`, and
// returns what 1 stands for.
template <class Values, class Emit>
INLINE Vec to_bytes(int atoms, float largest, const Values& values, const Emit& emit) {
  Vec energy = {}, top = {};
  for (int k = 0; k < atoms; ++k) {
    const Vec square = values(k) * values(k);
    energy += square;
    top = larger(top, square);
  }
  const float length = 181 - 0.5f * __builtin_sqrtf(float(atoms));  // rounding may add the rest
  const Vec unit =
      larger(larger(square_root(energy) / length, square_root(top) / largest), splat(1e-18f));
  const Vec scale = 1.0f / unit;
  const auto whole = [&](int k) __attribute__((always_inline)) {
    // Adding 1.5 * 2^23 leaves the nearest integer in a float's low bits.
    return k < atoms ? Words(values(k) * scale + 12582912.0f) - 0x4b400000 : Words{};
  };
  for (int k = 0; k < atoms; k += 2) emit(k / 2, whole(k), whole(k + 1));
  return unit;
}

void responses_to_bytes(const float* strip, const AtomScaling& by, const float* scales,
                        std::uint32_t* words, float* units) {
  for (int p = 0; p < kBytePositions; p += L) {
    const Vec scale = scales ? load(scales + p) : splat(1);
    const auto values = [&](int k) __attribute__((always_inline)) {
      return (load(strip + k * kBytePositions + p) * scale - by.means[k]) * by.gains[k];
    };
    const auto emit = [&](int pair, Words a, Words b) __attribute__((always_inline)) {
      const Words both = (a + 128) | (b + 128) << 8;
      store(words + pair * kBytePositions + p, both | both << 16);
    };
    store(units + p, to_bytes(by.atoms, 127, values, emit));
  }
}

// A word holds filter i in its low half and filter L + i in its high half, which come apart again
// without a shuffle. Activations stay within 64, so that a step's two products fit a Short.
void activations_to_bytes(const float* activations, const AtomScaling& by, const ByteFilters& out) {
  const ptrdiff_t pairs = (by.atoms + 1) / 2;
  for (ptrdiff_t n = 0; n < out.count; n += L) {
    const float* own = activations + n / kByteGroup * kByteGroup * by.atoms + n % kByteGroup;
    std::uint32_t* words = out.words + n / (4 * L) * (pairs + 1) * 2 * L + n / (2 * L) % 2 * L;
    const bool high = n / L % 2;
    const auto put = [&](ptrdiff_t row, Words half) __attribute__((always_inline)) {
      std::uint32_t* to = words + row * 2 * L;
      store(to, high ? load<Words>(to) | half << 16 : half & 0xffff);
    };
    Words total = {};
    const auto values = [&](int k) __attribute__((always_inline)) {
      return load(own + k * kByteGroup) * by.inverse_gains[k];
    };
    const auto emit = [&](int pair, Words a, Words b) __attribute__((always_inline)) {
      total += a + b;
      put(pair + 1, (a & 255) | b << 8);
    };
    store(out.units + n, to_bytes(by.atoms, 64, values, emit));
    put(0, Words{} - total * 128);  // a sum starts by undoing the responses' offset
    Vec mean = {};
    for (int k = 0; k < by.atoms; ++k) mean += load(own + k * kByteGroup) * by.means[k];
    store(out.offsets + n, mean);
  }
}

void mix_bytes(const ByteFilters& filters, int atoms, const std::uint32_t* words,
               const float* units, float* out, ptrdiff_t row_stride) {
  const ptrdiff_t pairs = (atoms + 1) / 2, panel_size = (pairs + 1) * 2 * L;
  const std::uint32_t* panel = filters.words;
  for (ptrdiff_t n = 0; n < filters.count; n += 4 * L) {
    const std::uint32_t* next = panel + panel_size;
    for (ptrdiff_t p = 0; p < kBytePositions; p += kPositionsAtOnce) {
      Shorts sum[kPositionsAtOnce][2];
      UNROLL for (int r = 0; r < kPositionsAtOnce; ++r) {
        UNROLL for (int v = 0; v < 2; ++v) sum[r][v] = load<Shorts>(panel + v * L);
        UNROLL for (int i = 0; i < 4 * L; i += 16) {
          __builtin_prefetch(out + (p + r) * row_stride + n + i, 1, 2);
        }
      }
      for (ptrdiff_t k = 0; k < pairs; ++k) {
        const std::uint32_t* row = panel + (k + 1) * 2 * L;
        const Shorts w[2] = {load<Shorts>(row), load<Shorts>(row + L)};
        __builtin_prefetch(next, 0, 2);
        next += 2 * L * kPositionsAtOnce / kBytePositions;
        UNROLL for (int r = 0; r < kPositionsAtOnce; ++r) {
          const Shorts x = repeat<Shorts>(words + k * kBytePositions + p + r);
          UNROLL for (int v = 0; v < 2; ++v) {
            sum[r][v] = in_register(plus(sum[r][v], byte_products(x, w[v])));
          }
        }
      }
      UNROLL for (int r = 0; r < kPositionsAtOnce; ++r) {
        UNROLL for (int v = 0; v < 4; ++v) {
          const Words both = Words(sum[r][v / 2]);
          const Vec value = __builtin_convertvector(Ints(v % 2 ? both : both << 16) >> 16, Vec);
          const ptrdiff_t at = n + v * L;
          store(out + (p + r) * row_stride + at,
                value * units[p + r] * load(filters.units + at) + load(filters.offsets + at));
        }
      }
    }
    panel += panel_size;
  }
}

constexpr ByteMixKernels kByteMixKernels = {responses_to_bytes, activations_to_bytes, mix_bytes};

}  // namespace bank
}  // namespace
}  // namespace sparselets::detail
