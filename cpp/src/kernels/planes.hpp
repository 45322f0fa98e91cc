// Passes over planes of scores, one position per lane.
#pragma once

#include "simd.hpp"

namespace sparselets::detail {
namespace {

// Widens [*low, *high] to hold n values.
void range(const float* in, ptrdiff_t n, float* low, float* high) {
  Vec lows[4], highs[4];
  UNROLL for (int v = 0; v < 4; ++v) lows[v] = splat(*low), highs[v] = splat(*high);
  const auto take = [&](int v, Vec x) {
    lows[v] = smaller(lows[v], x), highs[v] = larger(highs[v], x);
  };
  ptrdiff_t i = 0;
  for (; i + 4 * L <= n; i += 4 * L) {
    UNROLL for (int v = 0; v < 4; ++v) take(v, load(in + i + v * L));
  }
  for (; i < n; i += L) take(0, lane_numbers(Lanes{}) < int(n - i) ? load(in + i) : splat(in[i]));
  *low = reduce(smaller(smaller(lows[0], lows[1]), smaller(lows[2], lows[3])),
                [](Vec a, Vec b) { return smaller(a, b); });
  *high = reduce(larger(larger(highs[0], highs[1]), larger(highs[2], highs[3])),
                 [](Vec a, Vec b) { return larger(a, b); });
}

// Deals the columns of each row out to `step` planes: column x goes to plane x % step. A column in
// [begin, end) takes in[x - begin]; any other takes border[x]. There are step * cols columns.
void split_phases(const float* in, ptrdiff_t in_stride, int rows, int cols, int begin, int end,
                  const float* border, int step, float* out, ptrdiff_t out_stride,
                  ptrdiff_t phase_stride) {
  const auto row_by_row = [&](int x, auto write) __attribute__((always_inline)) {
    for (ptrdiff_t y = 0; y < rows; ++y) write(in + y * in_stride + (x - begin), y * out_stride);
  };
  const auto inside = [&](int x) {
    const Ints at = lane_numbers(Lanes{}) + x;
    return (at >= begin) & (at < end);
  };
  if (step > 2) {
    for (int x = 0; x < cols * step; ++x) {
      float* to = out + x % step * phase_stride + x / step;
      row_by_row(x, [&](const float* from, ptrdiff_t at) {
        to[at] = x >= begin && x < end ? *from : border[x];
      });
    }
    return;
  }
  // Right to left, so that what a row's last vector spills into the next row is overwritten.
  for (int i = (cols - 1) / L * L; i >= 0; i -= L) {
    const int x = i * step;
    const Vec a = load(border + x), b = load(border + x + L);
    const Ints use_a = inside(x), use_b = inside(x + L);
    const bool reads = larger(x, begin) < smaller(x + step * L, end);
    float* to = out + i;
    if (step == 1) {
      row_by_row(x, [&](const float* from, ptrdiff_t at) {
        store(to + at, reads ? (use_a ? load(from) : a) : a);
      });
    } else {
      row_by_row(x, [&](const float* from, ptrdiff_t at) {
        const Vec p = reads ? (use_a ? load(from) : a) : a;
        const Vec q = reads ? (use_b ? load(from + L) : b) : b;
        store(to + at, alternate<0>(p, q, Lanes{}));
        store(to + at + phase_stride, alternate<1>(p, q, Lanes{}));
      });
    }
  }
}

// out[i] = the largest source[i] - cost
void best_tap(const Tap* taps, int count, ptrdiff_t n, float* out) {
  constexpr int kVectors = L == 16 ? 4 : 8;
  for (ptrdiff_t i = 0; i < n; i += kVectors * L) {
    Vec best[kVectors];
    UNROLL for (int v = 0; v < kVectors; ++v) best[v] = load(taps->source + i + v * L) - taps->cost;
    for (int t = 1; t < count; ++t) {
      const float* source = taps[t].source + i;
      const Vec gain = splat(-taps[t].cost);
      UNROLL for (int v = 0; v < kVectors; ++v) best[v] =
          larger(best[v], load(source + v * L) + gain);
    }
    UNROLL for (int v = 0; v < kVectors; ++v) store(out + i + v * L, best[v]);
  }
}

// Rows of `out` are whole vectors apart; their ends get arbitrary values.
void add_rows(const float* in, ptrdiff_t in_stride, int rows, int cols, float* out,
              ptrdiff_t out_stride) {
  for (int y = 0; y < rows; ++y, in += in_stride, out += out_stride) {
    for (int x = 0; x < cols; x += L) store(out + x, load(out + x) + load(in + x));
  }
}

int find_above(const float* in, int n, float threshold, int* indices) {
  int found = 0;
  for (int i = 0; i < n; i += L) {
    if (!any(load(in + i) > threshold)) continue;
    for (int j = i; j < smaller(i + L, n); ++j) {
      indices[found] = j;
      found += in[j] > threshold;
    }
  }
  return found;
}

}  // namespace
}  // namespace sparselets::detail
