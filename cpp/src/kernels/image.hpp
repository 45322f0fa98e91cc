// Resizing and HOG. Pixels are interleaved RGB floats in 0..255.
#pragma once

#include "simd.hpp"

namespace sparselets::detail {
namespace {

// a * b + c, rounded once. The last bit of a resized pixel decides ties between orientations, so
// a processor without fused multiply-add takes the slow way to the same answer.
template <class V>
INLINE V fused(V a, V b, V c) {
#if defined(__AVX2__)
  if constexpr (sizeof(V) == 16) return _mm_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 32) return _mm256_fmadd_ps(a, b, c);
  if constexpr (sizeof(V) == 64) return _mm512_fmadd_ps(a, b, c);
#elif defined(SPARSELETS_NEON)
  return vfmaq_f32(c, a, b);
#else
  UNROLL for (int i = 0; i < 4; ++i) c[i] = float(double{a[i]} * b[i] + c[i]);
  return c;
#endif
}

// A weighted sum of rows of the caller's image, which has no slack to read into.
void blend_bytes(const std::uint8_t* rows, ptrdiff_t stride, const float* weights, int taps, int n,
                 float* out) {
  int i = 0;
  for (; i + L <= n; i += L) {
    Vec sum{};
    for (int t = 0; t < taps; ++t)
      sum = fused(splat(weights[t]), widen(rows + t * stride + i), sum);
    store(out + i, sum);
  }
  if (i == n) return;
  Vec sum{};
  for (int t = 0; t < taps; ++t) {
    std::uint8_t tail[L] = {};
    __builtin_memcpy(tail, rows + t * stride + i, n - i);
    sum = fused(splat(weights[t]), widen(tail), sum);
  }
  store(out + i, sum);
}

void blend_floats(const float* rows, ptrdiff_t stride, const float* weights, int taps, int n,
                  float* out) {
  for (int i = 0; i < n; i += L) {
    Vec sum{};
    for (int t = 0; t < taps; ++t) sum = fused(splat(weights[t]), load(rows + t * stride + i), sum);
    store(out + i, sum);
  }
}

INLINE void blend_pixels_by(const float* row, const int* first, const float* weights, int taps,
                            int n, float* out) {
  for (int x = 0; x < n; ++x, weights += taps) {
    const float* from = row + 3 * first[x];
    Quad sum{};
    for (int t = 0; t < taps; ++t)
      sum = fused(splat<Quad>(weights[t]), load<Quad>(from + 3 * t), sum);
    store(out + 3 * x, sum);
  }
}

// Pixel x of the output is a weighted sum of `taps` pixels from first[x] on.
void blend_pixels(const float* row, const int* first, const float* weights, int taps, int n,
                  float* out) {
  if (taps == 2) return blend_pixels_by(row, first, weights, 2, n, out);
  if (taps == 3) return blend_pixels_by(row, first, weights, 3, n, out);
  blend_pixels_by(row, first, weights, taps, n, out);
}

void split_colours(const float* __restrict row, int n, float* __restrict planes, ptrdiff_t stride) {
  float* __restrict green = planes + stride;
  float* __restrict blue = planes + 2 * stride;
  for (int x = 0; x < n; ++x) {
    planes[x] = row[3 * x];
    green[x] = row[3 * x + 1];
    blue[x] = row[3 * x + 2];
  }
}

// Length and orientation bin of the strongest colour's gradient at pixels 1..n of planar rows.
void gradients(const float* above, const float* row, const float* below, ptrdiff_t stride, int n,
               float* magnitude, std::uint8_t* bin) {
  // Differences of voc-release4's unit vectors, times 10^4: exact for 8-bit gradients.
  constexpr float du[] = {603, 1737, 2660, 3264}, dv[] = {3420, 3008, 2232, 1188};
  for (int x = 0; x < n; x += L) {
    Vec gx{}, gy{}, best = splat(-1);
    UNROLL for (int c = 0; c < 3; ++c) {
      const ptrdiff_t at = c * stride + x + 1;
      const Vec dx = load(row + at + 1) - load(row + at - 1);
      const Vec dy = load(below + at) - load(above + at);
      const Vec length = fused(dx, dx, dy * dy);
      const Ints stronger = length > best;
      gx = stronger ? dx : gx;
      gy = stronger ? dy : gy;
      best = stronger ? length : best;
    }
    // Resizing leaves rounding noise in flat regions, which normalisation would blow up.
    constexpr float kNoise = 2e-4f;
    gx = larger(gx, -gx) < kNoise ? Vec{} : gx;
    gy = larger(gy, -gy) < kNoise ? Vec{} : gy;
    const Vec ax = larger(gx, -gx), ay = larger(gy, -gy);
    Ints q{};
    UNROLL for (int k = 0; k < 4; ++k) q -= ay * dv[k] > ax * du[k];
    const Ints upper = gx < 0 ? 9 - q : q;
    const Ints lower = gx > 0 ? (q == 0 ? q : kBins - q) : 9 + q;
    store(bin + x, narrow(gy < 0 ? lower : upper));
    store(magnitude + x, square_root(gx * gx + gy * gy));
  }
}

// Adds pixels [first, last) of a row to blocks[block][bin][corner]. A block is the square between
// four cell centres and pixel 0 starts block 0; `down` is the row's share in the lower cells.
// Neighbouring pixels often share a bin, so the inner loop takes one pixel from each block.
void vote(const float* magnitude, const std::uint8_t* bin, int first, int last, int cell,
          float down, float* blocks) {
  for (int phase = 0; phase < cell; ++phase) {
    const float right = (phase + (cell % 2 ? 0.0f : 0.5f)) / cell;
    const Quad share = Quad{1 - right, right, 1 - right, right} *  //
                       Quad{1 - down, 1 - down, down, down};
    const int skipped = phase < first ? (first - phase + cell - 1) / cell : 0;
    float* block = blocks + skipped * kCellFloats * 4;
    for (int x = phase + skipped * cell; x < last; x += cell, block += kCellFloats * 4) {
      float* to = block + 4 * bin[x];
      store(to, load<Quad>(to) + share * magnitude[x]);
    }
  }
}

// Empties a row of cells + 1 blocks: it completes the cells above, whose energies follow, and
// starts those below.
void gather_cells(float* blocks, int cells, float* upper, float* lower, float* energy) {
  Quad from_left[2][5] = {};
  for (int b = 0; b <= cells; ++b, blocks += kCellFloats * 4) {
    UNROLL for (int q = 0; q < 5; ++q) {
      Quad corner[4];
      UNROLL for (int k = 0; k < 4; ++k) {
        corner[k] = load<Quad>(blocks + 16 * q + 4 * k);
        store(blocks + 16 * q + 4 * k, Quad{});
      }
      transpose4(corner);
      if (b > 0) {
        const int at = (b - 1) * kCellFloats + 4 * q;
        store(upper + at, load<Quad>(upper + at) + (from_left[0][q] + corner[0]));
        store(lower + at, from_left[1][q] + corner[2]);
      }
      from_left[0][q] = corner[1];
      from_left[1][q] = corner[3];
    }
  }
  for (int x = 0; x < cells; ++x, upper += kCellFloats) {
    const Quad a = load<Quad>(upper) + load<Quad>(upper + 9);
    const Quad b = load<Quad>(upper + 4) + load<Quad>(upper + 13);
    const Quad sum = a * a + b * b;
    const float last = upper[8] + upper[17];
    energy[x] = (sum[0] + sum[2]) + (sum[1] + sum[3]) + last * last;
  }
}

// 32 features for each of n cells. above[x] and below[x] are the normalisers of the 2x2 groups
// up-left and down-left of cell x.
void normalise(const float* cells, const float* above, const float* below, int n, float* out) {
  const Quad cap = splat<Quad>(0.2f);
  for (int x = 0; x < n; ++x, cells += kCellFloats, out += 32) {
    const float norm[4] = {below[x + 1], above[x + 1], below[x], above[x]};
    Quad texture[4] = {};
    UNROLL for (int q = 0; q < 5; ++q) {
      const Quad h = load<Quad>(cells + 4 * q);
      Quad sum{};
      UNROLL for (int j = 0; j < 4; ++j) {
        const Quad part = smaller(h * norm[j], cap);
        sum += part;
        texture[j] += part;
      }
      store(out + 4 * q, sum * 0.5f);
    }
    UNROLL for (int q = 0; q < 3; ++q) {
      const int k = q < 2 ? 4 * q : 5;
      const Quad h = load<Quad>(cells + k) + load<Quad>(cells + k + 9);
      Quad sum{};
      UNROLL for (int j = 0; j < 4; ++j) sum += smaller(h * norm[j], cap);
      store(out + kBins + k, sum * 0.5f);
    }
    transpose4(texture);
    store(out + 27, ((texture[0] + texture[1]) + (texture[2] + texture[3])) * 0.2357f);
    out[31] = 0;
  }
}

constexpr ImageKernels kImageKernels = {blend_bytes, blend_floats, blend_pixels, split_colours,
                                        gradients,   vote,         gather_cells, normalise};

}  // namespace
}  // namespace sparselets::detail
