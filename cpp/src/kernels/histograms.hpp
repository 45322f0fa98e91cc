// HOG from gradients: their votes, and the features of cells. Past the votes, a lane is a cell.
#pragma once

#include "pixels.hpp"

namespace sparselets::detail {
namespace {
namespace image {

constexpr int kStrip = kMostLanes;  // blocks that vote together

// The votes of kStrip blocks, a quad of corners for each bin. Block 4 * i + k is at [k][bin][i],
// where one transposition puts it in its lane.
struct alignas(64) Strip {
  Quad votes[4][kBins][kStrip / 4];
};

// Adds a row of pixels. Neighbours often share a bin, so each block gives one pixel in turn.
template <class Cell, class Fours>
INLINE void vote(const float* magnitude, const std::uint8_t* bin, Cell cell, Fours fours,
                 const Quad* across, float down, Strip& strip) {
  constexpr int kBinBytes = sizeof strip.votes[0][0];
  const Quad vertical = {1 - down, 1 - down, down, down};
  for (int phase = 0; phase < cell; ++phase) {
    const Quad share = across[phase] * vertical;
    for (int i = 0; i < fours; ++i) {
      UNROLL for (int k = 0; k < 4; ++k) {
        const int x = (4 * i + k) * cell;
        char* at = reinterpret_cast<char*>(&strip) + std::size_t{bin[x]} * (kBinBytes / kBinUnit);
        // Otherwise the compiler keeps a pointer for each block, and runs out of registers.
        __asm__("" : "+r"(at));
        reinterpret_cast<Strip*>(at)->votes[k][0][i] += share * magnitude[x];
      }
    }
    ++magnitude;
    ++bin;
  }
}

// The votes of blocks [first, first + 4 * fours).
template <class Cell>
INLINE void vote_strip(const Voters& voters, Cell cell, int first, int fours, const Quad* across,
                       Strip& strip) {
  const int x0 = first * cell;
  const int width = 4 * fours * cell;
  const bool at_edge = x0 < voters.first || x0 + width > voters.last;
  for (int y = 0; y < voters.row_count; ++y) {
    const VoterRow& row = voters.rows[y];
    const float* magnitude = row.magnitude + x0;
    float inside[kStrip * kMaxCellSize];
    if (at_edge) {
      for (int x = 0; x < width; x += L) {
        const Ints at = lane_numbers<Ints>(Lanes{}) + (x0 + x);
        const Ints voting = (at >= voters.first) & (at < voters.last);
        store(inside + x, voting ? load(magnitude + x) : Vec{});
      }
      magnitude = inside;
    }
    with_constant<kStrip / 4>(fours, [&](auto count) {
      vote(magnitude, row.bin + x0, cell, count, across, row.down, strip);
    });
  }
}

// The lanes of `next`, moved up by one, after the last of `previous`.
template <int... I>
INLINE Vec follow(Vec previous, Vec next, std::integer_sequence<int, I...>) {
  return SHUFFLE(previous, next, (I + L - 1)...);
}

// Empties L blocks of a strip into the cells at their corners. `right` carries the right corners
// of the blocks before them.
INLINE void gather(Strip& strip, int block, Vec (*right)[2], float* upper, float* lower,
                   ptrdiff_t line) {
  Vec energy{};
  for (int half = 0; half < kBins / 2; ++half) {
    Vec both{};
    UNROLL for (int side = 0; side < 2; ++side) {
      const int bin = half + side * kBins / 2;
      Vec corners[4];
      UNROLL for (int k = 0; k < 4; ++k) {
        corners[k] = load(&strip.votes[k][bin][block / 4]);
        store(&strip.votes[k][bin][block / 4], Vec{});
      }
      transpose4(corners);
      const Vec whole =
          load(upper + bin * line) + (follow(right[bin][0], corners[1], Lanes{}) + corners[0]);
      store(upper + bin * line, whole);
      store(lower + bin * line, follow(right[bin][1], corners[3], Lanes{}) + corners[2]);
      right[bin][0] = corners[1];
      right[bin][1] = corners[3];
      both += whole;
    }
    energy += both * both;
  }
  store(upper + kBins * line, energy);
}

void histograms(const Voters& voters, int blocks, float* upper, float* lower, ptrdiff_t line) {
  with_constant<4, 8>(voters.cell, [&](auto cell) {
    Quad across[kMaxCellSize];
    for (int phase = 0; phase < cell; ++phase) {
      const float right = (phase + (cell % 2 ? 0.0f : 0.5f)) / cell;
      across[phase] = Quad{1 - right, right, 1 - right, right};
    }
    Strip strip = {};
    Vec right[kBins][2] = {};
    for (int first = 0; first < blocks; first += kStrip) {
      const int count = smaller(kStrip, blocks - first);
      vote_strip(voters, cell, first, (count + 3) / 4, across, strip);
      for (int block = 0; block < count; block += L) {
        gather(strip, block, right, upper + first + block, lower + first + block, line);
      }
    }
  });
}

// Writes the first n of L cells, from a vector for each of 32 channels.
INLINE void store_cells(Vec* channels, int n, float* out) {
  UNROLL for (int c = 0; c < 32; c += L) {
    Vec cells[L];
    UNROLL for (int i = 0; i < L; ++i) cells[i] = channels[c + i];
    transpose(cells);
    UNROLL for (int i = 0; i < L; ++i) {
      if (i < n) store(out + 32 * i + c, cells[i]);
    }
  }
}

void normalise(const float* above, const float* cells, const float* below, ptrdiff_t line, int n,
               float* out) {
  for (int x = 0; x < n; x += L) {
    const auto pair = [&](const float* row, int left) {
      const float* energy = row + kBins * line + x + left;
      return load(energy) + load(energy + 1);
    };
    // By 2x2 group. min(h / norm, 0.2) / 2 is min(h, cap) * gain; rounding must not pass 0.2.
    Vec cap[4];
    Vec gain[4];
    UNROLL for (int j = 0; j < 4; ++j) {
      const int left = -(j / 2);
      const Vec norm = square_root(pair(cells, left) + pair(j % 2 ? above : below, left) + 1e-4f);
      cap[j] = 0.19999993f * norm;
      gain[j] = 0.5f / norm;
    }
    Vec channels[32];
    Vec texture[4] = {};
    const auto feature = [&](Vec votes, bool textured) {
      Vec sum{};
      UNROLL for (int j = 0; j < 4; ++j) {
        const Vec part = smaller(votes, cap[j]);
        sum = j == 0 ? part * gain[j] : sum + part * gain[j];
        if (textured) texture[j] += part;
      }
      return sum;
    };
    for (int bin = 0; bin < kBins / 2; ++bin) {
      const Vec forth = load(cells + bin * line + x);
      const Vec back = load(cells + (bin + kBins / 2) * line + x);
      // The cells are written in one burst, which would wait for lines not asked for ahead.
      UNROLL for (int i = 0; i < L / 4; ++i)
          __builtin_prefetch(out + 32 * (x + L) + 4 * L * bin + 16 * i, 1);
      channels[bin] = feature(forth, true);
      channels[bin + kBins / 2] = feature(back, true);
      channels[bin + kBins] = feature(forth + back, false);
    }
    UNROLL for (int j = 0; j < 4; ++j) channels[27 + j] = texture[j] * gain[j] * (2 * 0.2357f);
    channels[31] = Vec{};
    if (x + L <= n) {
      store_cells(channels, L, out + 32 * x);
    } else {
      store_cells(channels, n - x, out + 32 * x);
    }
  }
}

// The sums over L cells that are `rows` by Width pixels.
template <int Width>
INLINE Vec cell_sums(const float* pixels, ptrdiff_t stride, int rows) {
  if constexpr (Width == 1) {
    Vec sum = load(pixels);
    for (int y = 1; y < rows; ++y) sum += load(pixels + y * stride);
    return sum;
  } else {
    const Vec a = cell_sums<Width / 2>(pixels, stride, rows);
    const Vec b = cell_sums<Width / 2>(pixels + L * Width / 2, stride, rows);
    return alternate<0>(a, b, Lanes{}) + alternate<1>(a, b, Lanes{});
  }
}

// The sums over the first n of L square cells.
INLINE Vec square_sums(const float* pixels, ptrdiff_t stride, int cell, int n) {
  if (cell == 4) return cell_sums<4>(pixels, stride, 4);
  if (cell == 8) return cell_sums<8>(pixels, stride, 8);
  float columns[L * kMaxCellSize];
  for (int x = 0; x < n * cell; x += L) store(columns + x, cell_sums<1>(pixels + x, stride, cell));
  float sums[L] = {};
  for (int x = 0; x < cell; ++x) {
    for (int i = 0; i < n; ++i) sums[i] += columns[i * cell + x];
  }
  return load(sums);
}

void opponent_cells(const float* pixels, ptrdiff_t plane, int cell, int n, float* out) {
  constexpr float kMost = 0.85f;
  constexpr float kGain = 2;
  const float unit = 1.0f / (255 * cell * cell);
  for (int x = 0; x < n; x += L) {
    const int count = smaller(L, n - x);
    Vec rgb[3];
    for (int c = 0; c < 3; ++c) {
      rgb[c] = square_sums(pixels + c * plane + x * cell, 3 * plane, cell, count);
    }
    const Vec red = kGain * unit * (rgb[0] - rgb[1]);
    const Vec yellow = kGain * unit * ((rgb[0] + rgb[1]) / 2 - rgb[2]);
    // Strong colours are compressed, which leaves most of the range to the usual weak ones.
    const Vec chroma = square_root(red * red + yellow * yellow);
    const Vec squeeze = kMost / 2 / (kMost / 2 + chroma);
    Vec values[4] = {kMost / 3 * unit * (rgb[0] + rgb[1] + rgb[2]), kMost / 2 + squeeze * red,
                     kMost / 2 + squeeze * yellow, 2 * squeeze * chroma};
    UNROLL for (Vec& value : values) value = smaller(larger(value, Vec{}), splat(kMost));
    transpose4(values);
    const float* quads = reinterpret_cast<const float*>(values);
    for (int i = 0; i < count; ++i) {
      store(out + 32 * (x + i), load<Quad>(quads + i % 4 * L + i / 4 * 4));
    }
  }
}

}  // namespace image
}  // namespace
}  // namespace sparselets::detail
