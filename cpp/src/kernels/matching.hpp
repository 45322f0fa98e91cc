// The kernels of matching_table.hpp.
#pragma once

#include "simd.hpp"

namespace sparselets::detail {
namespace {
namespace matching {

INLINE float total(Vec value) {
  return reduce(value, [](Vec a, Vec b) { return a + b; });
}

// read_pair(pixel, to) writes a pixel and its right neighbour as floats. Plain loads do this faster
// than gather instructions, and a block of points at a time keeps them clear of the vector loads.
template <class T, class ReadPair>
INLINE void sample(const Raster<T>& raster, int channels, const MappedPoints& given, Samples out,
                   ReadPair read_pair) {
  constexpr int kBlock = 128;
  const Raster<T> r = raster;
  const MappedPoints p = given;
  alignas(64) int lefts[kBlock], tops[kBlock];
  alignas(64) float across[kBlock], down[kBlock], upper[2 * kBlock], lower[2 * kBlock];
  const auto split = [](Vec place, int size, int* whole, float* share) {
    place = smaller(larger(place, Vec{}), splat(float(size - 1)));
    const Ints first = smaller(__builtin_convertvector(place, Ints), Ints{} + (size - 2));
    store(whole, first);
    store(share, place - __builtin_convertvector(first, Vec));
  };
  for (int start = 0; start < p.count; start += kBlock) {
    const int n = smaller(kBlock, (p.count - start + L - 1) / L * L);
    for (int i = 0; i < n; i += L) {
      const Vec x = load(p.x + start + i), y = load(p.y + start + i);
      split(p.xx * x + p.xy * y + p.x0, r.cols, lefts + i, across + i);
      split(p.yx * x + p.yy * y + p.y0, r.rows, tops + i, down + i);
    }
    for (int i = 0; i < n; i += 4) {
      UNROLL for (int k = i; k < i + 4; ++k) {
        const T* pixel = r.data + tops[k] * r.stride + lefts[k] * channels;
        read_pair(pixel, upper + 2 * k);
        read_pair(pixel + r.stride, lower + 2 * k);
      }
    }
    for (int i = 0; i < n; i += L) {
      const Vec right = load(across + i), below = load(down + i);
      const auto between = [&](const float* pairs, Vec& rise) {
        const Vec a = load(pairs + 2 * i), b = load(pairs + 2 * i + L);
        const Vec left = alternate<0>(a, b, Lanes{});
        rise = alternate<1>(a, b, Lanes{}) - left;
        return left + right * rise;
      };
      Vec top_rise, bottom_rise;
      const Vec top = between(upper, top_rise), by_row = between(lower, bottom_rise) - top;
      store(out.values + start + i, top + below * by_row);
      if (!out.across) continue;
      const Vec by_column = top_rise + below * (bottom_rise - top_rise);
      store(out.across + start + i, by_column * p.xx + by_row * p.yx);
      store(out.down + start + i, by_column * p.xy + by_row * p.yy);
    }
  }
}

void sample_floats(const Raster<float>& plane, const MappedPoints& points, const Samples& out) {
  sample(plane, 1, points, out,
         [](const float* from, float* to) { __builtin_memcpy(to, from, 8); });
}

void sample_pixels(const Raster<std::uint8_t>& image, int channels, const float* mix,
                   const MappedPoints& points, const Samples& out) {
  if (channels == 1) {
    return sample(image, 1, points, out, [](const std::uint8_t* from, float* to) {
      to[0] = from[0];
      to[1] = from[1];
    });
  }
  const float a = mix[0], b = mix[1], c = mix[2];
  sample(image, 3, points, out, [=](const std::uint8_t* from, float* to) {
    to[0] = a * from[0] + b * from[1] + c * from[2];
    to[1] = a * from[3] + b * from[4] + c * from[5];
  });
}

FitSums sum_fit(const FitPoints& given) {
  const FitPoints p = given;
  constexpr int kCount = sizeof(FitSums) / sizeof(float);
  Vec sums[(kCount + L - 1) / L * L] = {};
  for (int i = 0; i < p.count; i += L) {
    const Vec w = load(p.weights + i), own = load(p.own + i), seen = load(p.seen + i) - p.seen[0];
    const Vec x = load(p.x + i) * p.unit, y = load(p.y + i) * p.unit;
    const Vec across = load(p.across + i), down = load(p.down + i);
    const Vec slopes[4] = {across, down, across * y - down * x, across * x + down * y};
    sums[0] += w * seen;
    sums[1] += w * seen * seen;
    sums[2] += w * seen * own;
    UNROLL for (int k = 0; k < 4; ++k) {
      const Vec weighted = w * slopes[k];
      sums[3 + k] += weighted;
      sums[7 + k] += weighted * own;
      sums[11 + k] += weighted * seen;
      UNROLL for (int j = 0; j <= k; ++j) sums[15 + k * (k + 1) / 2 + j] += weighted * slopes[j];
    }
  }
  float totals[sizeof sums / sizeof(Vec)];
  UNROLL for (int k = 0; k < kCount; k += L) {
    transpose(sums + k);
    UNROLL for (int j = 1; j < L; ++j) sums[k] += sums[k + j];
    store(totals + k, sums[k]);
  }
  return load<FitSums>(totals);
}

void divide_by_spread(float* products, const float* means, const float* squares, int n,
                      float flat) {
  for (int i = 0; i < n; i += L) {
    const Vec mean = load(means + i), variance = load(squares + i) - mean * mean;
    const Vec score = load(products + i) / square_root(larger(variance, splat(flat)));
    store_lanes(products + i, variance > flat ? score : Vec{}, n - i);
  }
}

int list_crests(const float* scores, ptrdiff_t stride, int n, float floor, float tolerance,
                int* places) {
  int count = 0;
  for (int i = 0; i < n; i += L) {
    const Vec score = load(scores + i);
    const Ints high = (score >= floor) & lanes_before<Vec>(n - i);
    if (!any(high)) continue;
    Vec best = score;
    UNROLL for (int k = 0; k < 9; ++k) {
      best = larger(best, load(scores + i + (k / 3 - 1) * stride + k % 3 - 1));
    }
    for (unsigned bits = lane_bits(high & (score + tolerance >= best)); bits; bits &= bits - 1) {
      places[count++] = i + __builtin_ctz(bits);
    }
  }
  return count;
}

PairSums sum_pairs(const float* weights, const float* a, const float* b, int n) {
  Vec count{}, sum_a{}, sum_b{}, aa{}, ab{}, bb{};
  for (int i = 0; i < n; i += L) {
    const Vec w = lanes_before<Vec>(n - i) ? load(weights + i) : Vec{};
    const Vec x = load(a + i), y = load(b + i);
    count += w;
    sum_a += w * x;
    sum_b += w * y;
    aa += w * x * x;
    ab += w * x * y;
    bb += w * y * y;
  }
  return {total(count), total(sum_a), total(sum_b), total(aa), total(ab), total(bb)};
}

}  // namespace matching

constexpr MatchingKernels kMatchingKernels = {matching::sample_floats, matching::sample_pixels,
                                              matching::sum_fit,       matching::divide_by_spread,
                                              matching::list_crests,   matching::sum_pairs};

}  // namespace
}  // namespace sparselets::detail
