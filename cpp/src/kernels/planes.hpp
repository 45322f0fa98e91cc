// Passes over planes of scores, one position per lane.
#pragma once

#include "estimate.hpp"
#include "rescore.hpp"
#include "simd.hpp"

namespace sparselets::detail {
namespace {
namespace detection {

// Widens [*low, *high] to hold n values.
template <class T>
void range(const T* in, ptrdiff_t n, T* low, T* high) {
  using V = VecOf<T>;
  constexpr int W = kLanes<T>;
  V lows[4], highs[4];
  UNROLL for (int v = 0; v < 4; ++v) {
    lows[v] = *low - V{};
    highs[v] = *high - V{};
  }
  const auto take = [&](int v, V x) {
    lows[v] = smaller(lows[v], x);
    highs[v] = larger(highs[v], x);
  };
  ptrdiff_t i = 0;
  for (; i + 4 * W <= n; i += 4 * W) {
    UNROLL for (int v = 0; v < 4; ++v) take(v, load<V>(in + i + v * W));
  }
  for (; i < n; i += W) take(0, lanes_before<V>(n - i) ? load<V>(in + i) : in[i] - V{});
  *low = reduce(smaller(smaller(lows[0], lows[1]), smaller(lows[2], lows[3])),
                [](V a, V b) { return smaller(a, b); });
  *high = reduce(larger(larger(highs[0], highs[1]), larger(highs[2], highs[3])),
                 [](V a, V b) { return larger(a, b); });
}

// Deals the columns of each row out to `step` planes: column x goes to plane x % step. A column in
// [begin, end) takes in[x - begin]; any other takes border[x]. There are step * cols columns.
template <class T>
void split_phases(const T* in, ptrdiff_t in_stride, int rows, int cols, int begin, int end,
                  const T* border, int step, T* out, ptrdiff_t out_stride, ptrdiff_t phase_stride) {
  using V = VecOf<T>;
  constexpr int W = kLanes<T>;
  const auto row_by_row = [&](int x, auto write) __attribute__((always_inline)) {
    for (ptrdiff_t y = 0; y < rows; ++y) write(in + y * in_stride + (x - begin), y * out_stride);
  };
  const auto inside = [&](int x) { return lanes_before<V>(end - x) & ~lanes_before<V>(begin - x); };
  if (step > 2) {
    for (int x = 0; x < cols * step; ++x) {
      T* to = out + x % step * phase_stride + x / step;
      row_by_row(x, [&](const T* from, ptrdiff_t at) {
        to[at] = x >= begin && x < end ? *from : border[x];
      });
    }
    return;
  }
  // Right to left, so that what a row's last vector spills into the next row is overwritten.
  for (int i = (cols - 1) / W * W; i >= 0; i -= W) {
    const int x = i * step;
    const V a = load<V>(border + x), b = load<V>(border + x + W);
    const auto use_a = inside(x), use_b = inside(x + W);
    const bool reads = larger(x, begin) < smaller(x + step * W, end);
    T* to = out + i;
    if (step == 1) {
      row_by_row(x, [&](const T* from, ptrdiff_t at) {
        store(to + at, reads ? (use_a ? load<V>(from) : a) : a);
      });
      continue;
    }
    const auto deal = [&](V p, V q, ptrdiff_t at) __attribute__((always_inline)) {
      store(to + at, alternate<0>(p, q, LanesOf<V>{}));
      store(to + at + phase_stride, alternate<1>(p, q, LanesOf<V>{}));
    };
    if (!reads) {
      row_by_row(begin, [&](const T*, ptrdiff_t at) { deal(a, b, at); });
    } else if (x >= begin && x + 2 * W <= end) {
      row_by_row(x,
                 [&](const T* from, ptrdiff_t at) { deal(load<V>(from), load<V>(from + W), at); });
    } else {
      row_by_row(x, [&](const T* from, ptrdiff_t at) {
        deal(use_a ? load<V>(from) : a, use_b ? load<V>(from + W) : b, at);
      });
    }
  }
}

// out[i] = the largest source[i] + gain
template <class T>
void best_tap(const Tap<T>* taps, int count, ptrdiff_t n, T* out) {
  using V = VecOf<T>;
  constexpr int W = kLanes<T>, kVectors = L == 16 ? 4 : 8;
  for (ptrdiff_t i = 0; i < n; i += kVectors * W) {
    V best[kVectors];
    UNROLL for (int v = 0; v < kVectors; ++v) {
      best[v] = plus(load<V>(taps->source + i + v * W), repeat<V>(taps->gain));
    }
    for (int t = 1; t < count; ++t) {
      const T* source = taps[t].source + i;
      const V gain = repeat<V>(taps[t].gain);
      UNROLL for (int v = 0; v < kVectors; ++v) best[v] =
          larger(best[v], plus(load<V>(source + v * W), gain));
    }
    UNROLL for (int v = 0; v < kVectors; ++v) store(out + i + v * W, best[v]);
  }
}

// out += unit * in. Rows of `out` are whole vectors apart; their ends get arbitrary values.
template <class T>
void add_rows(const T* in, ptrdiff_t in_stride, int rows, int cols, float unit, float* out,
              ptrdiff_t out_stride) {
  for (int y = 0; y < rows; ++y, in += in_stride, out += out_stride) {
    for (int x = 0; x < cols; x += L) store(out + x, load(out + x) + unit * widen(in + x));
  }
}

template <class T>
constexpr PlaneKernels<T> kPlaneKernels = {range<T>, split_phases<T>, best_tap<T>, add_rows<T>};

constexpr DetectionKernels kDetectionKernels = {quantise, best_in_disc, kPlaneKernels<float>,
                                                kPlaneKernels<Short>, kEstimateKernels};

}  // namespace detection
}  // namespace
}  // namespace sparselets::detail
