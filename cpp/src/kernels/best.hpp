// Finding the best responses, and single responses for rescoring them.
#pragma once

#include "simd.hpp"

namespace sparselets::detail {
namespace {
namespace bank {

constexpr float kNoResponse = -__builtin_huge_valf();

INLINE float highest(Vec value) {
  return reduce(value, [](Vec a, Vec b) { return larger(a, b); });
}

// A row that ends inside a vector is finished by one that overlaps the last, so nothing past the
// caller's memory is read.
template <int Count>
INLINE void respond_by(PatchView filter, int rows, int run, const PatchView* patches, int count,
                       float* out) {
  const Ints counted = lanes_before<Vec>(L - run % L);
  for (; count >= Count; count -= Count) {
    Vec sum[Count][2] = {};
    for (ptrdiff_t y = 0; y < rows; ++y) {
      const float *w = filter.first + y * filter.row_stride, *x[Count];
      UNROLL for (int i = 0; i < Count; ++i) x[i] = patches[i].first + y * patches[i].row_stride;
      const auto add = [&](int half, int k, Vec weight) __attribute__((always_inline)) {
        UNROLL for (int i = 0; i < Count; ++i) sum[i][half] += weight * load(x[i] + k);
      };
      int k = 0;
      for (; k + 2 * L <= run; k += 2 * L) {
        add(0, k, load(w + k));
        add(1, k + L, load(w + k + L));
      }
      if (k + L <= run) add(0, k, load(w + k));
      if (run % L) add(1, run - L, counted ? Vec{} : load(w + run - L));
    }
    UNROLL for (int i = 0; i < Count; ++i) {
      out[i] = reduce(sum[i][0] + sum[i][1], [](Vec a, Vec b) { return a + b; });
    }
    patches += Count;
    out += Count;
  }
  if constexpr (Count > 1) respond_by<Count - 1>(filter, rows, run, patches, count, out);
}

void respond(PatchView filter, int rows, int run, const PatchView* patches, int count, float* out) {
  if (run >= L) return respond_by<6>(filter, rows, run, patches, count, out);
  for (int i = 0; i < count; ++i) {
    float sum = 0;
    for (ptrdiff_t y = 0; y < rows; ++y) {
      const float* x = patches[i].first + y * patches[i].row_stride;
      for (int k = 0; k < run; ++k) sum += filter.first[y * filter.row_stride + k] * x[k];
    }
    out[i] = sum;
  }
}

template <class Values>
INLINE int find_peak_of(const Values& values, int n, float floor) {
  const auto last = [&](int i) __attribute__((always_inline)) {
    return lanes_before<Vec>(n - i) ? values(i) : splat(kNoResponse);
  };
  Vec top[4];
  UNROLL for (Vec& v : top) v = splat(kNoResponse);
  int i = 0;
  for (; i + 4 * L <= n; i += 4 * L) {
    UNROLL for (int v = 0; v < 4; ++v) top[v] = larger(top[v], values(i + v * L));
  }
  for (; i < n; i += L) top[0] = larger(top[0], last(i));
  const float best = highest(larger(larger(top[0], top[1]), larger(top[2], top[3])));
  for (i = 0; i < n && best >= floor; i += L) {
    if (const unsigned found = lane_bits(values(i) == best)) return i + __builtin_ctz(found);
  }
  return -1;
}

int find_peak(const float* values, const float* scales, int n, float floor) {
  if (!scales) return find_peak_of([=](int i) { return load(values + i); }, n, floor);
  return find_peak_of([=](int i) { return load(values + i) * load(scales + i); }, n, floor);
}

template <class Floors>
INLINE int find_over(const float* values, const Floors& floors, int n, int* indices) {
  int count = 0;
  for (int i = 0; i < n; i += 64) {
    std::uint64_t found = 0;
    UNROLL for (int v = 0; v < 64; v += L) {
      found |= std::uint64_t{lane_bits(load(values + i + v) > floors(i + v))} << v;
    }
    if (n - i < 64) found &= (std::uint64_t{1} << (n - i)) - 1;
    for (; found; found &= found - 1) indices[count++] = i + __builtin_ctzll(found);
  }
  return count;
}

int find_over_each(const float* values, const float* floors, int n, int* indices) {
  return find_over(values, [=](int i) { return load(floors + i); }, n, indices);
}

int find_over_one(const float* values, float floor, int n, int* indices) {
  return find_over(values, [=](int) { return splat(floor); }, n, indices);
}

void raise_maxima(const float* values, int n, float* maxima) {
  for (int i = 0; i < n; i += L) store(maxima + i, larger(load(maxima + i), load(values + i)));
}

// By bisection, which has none of the mispredicted branches of a selection.
float floor_passed_by(const float* values, int n, int count) {
  Vec least = load(values), most = least;
  for (int i = L; i < n; i += L) {
    least = smaller(least, load(values + i));
    most = larger(most, load(values + i));
  }
  float low = -highest(-least), high = highest(most);
  low -= 1e-6f * (__builtin_fabsf(low) + high - low) + 1e-30f;
  for (int step = 0; step < 24; ++step) {
    const float middle = 0.5f * (low + high);
    int passed = 0;
    for (int i = 0; i < n; i += L)
      passed += __builtin_popcount(lane_bits(load(values + i) > middle));
    low = passed >= count ? middle : low;
    high = passed >= count ? high : middle;
    if (passed >= count && passed <= count + count / 8) break;
  }
  return low;
}

constexpr BestKernels kBestKernels = {respond,       find_peak,    find_over_each,
                                      find_over_one, raise_maxima, floor_passed_by};

}  // namespace bank
}  // namespace
}  // namespace sparselets::detail
