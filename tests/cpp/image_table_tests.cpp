// The kernels of image_table.hpp against plain references.
#include "support.hpp"

namespace sparselets::test {
namespace {

using detail::kBins;
using detail::kCellFloats;
constexpr int kCorners = 4;  // upper left, upper right, lower left, lower right
constexpr int kBlockFloats = kCellFloats * kCorners;

// Resizing is the same to the last bit on every set: each step is rounded once.
template <class T>
double weighted_sum(const T* values, int step, const float* weights, int taps) {
  float sum = 0;
  for (int t = 0; t < taps; ++t) sum = std::fma(weights[t], float(values[t * step]), sum);
  return sum;
}

TEST_CASE_TEMPLATE("blend_bytes and blend_floats", T, std::uint8_t, float) {
  Random random;
  for (const int n : sizes_around(kernels().lanes)) {
    for (const int taps : {1, 2, 5}) {
      INFO("n ", n, ", taps ", taps);
      const int stride = n + 3;
      const Padded<T> rows(taps * stride, random, 0, 255);
      const Padded<float> weights(taps, random, 0, 1);
      Padded<float> out(n, 0);
      if constexpr (std::is_same_v<T, float>) {
        kernels().blend_floats(rows.data(), stride, weights.data(), taps, n, out.data());
      } else {
        // A caller's image has no slack: a sanitizer sees any read past this copy.
        const std::vector<T> image(rows.data(), rows.data() + (taps - 1) * stride + n);
        kernels().blend_bytes(image.data(), stride, weights.data(), taps, n, out.data());
      }
      Doubles expected(n);
      for (int x = 0; x < n; ++x) {
        expected[x] = weighted_sum(rows.data() + x, stride, weights.data(), taps);
      }
      check_close(out.data(), expected);
    }
  }
}

TEST_CASE("blend_pixels") {
  Random random;
  for (const int n : sizes_around(4)) {
    for (const int taps : {1, 2, 3, 4, 7}) {
      INFO("n ", n, ", taps ", taps);
      const Padded<float> row(3 * (20 + taps), random, 0, 255);
      const Padded<int> first(n, random, 0, 20);
      const Padded<float> weights(n * taps, random, 0, 1);
      Padded<float> out(3 * n, 0);
      kernels().blend_pixels(row.data(), first.data(), weights.data(), taps, n, out.data());
      Doubles expected(3 * n);
      for (int i = 0; i < 3 * n; ++i) {
        const float* pixel = row.data() + 3 * first[i / 3] + i % 3;
        expected[i] = weighted_sum(pixel, 3, weights.data() + i / 3 * taps, taps);
      }
      check_close(out.data(), expected);
    }
  }
}

TEST_CASE("split_colours") {
  Random random;
  for (const int n : sizes_around(kernels().lanes)) {
    CAPTURE(n);
    const int stride = n + 2;
    const Padded<float> row(3 * n, random, 0, 255);
    Padded<float> planes(3 * stride, -1);
    Doubles expected = planes.first(3 * stride);
    for (int i = 0; i < 3 * n; ++i) expected[i % 3 * stride + i / 3] = row[i];
    kernels().split_colours(row.data(), n, planes.data(), stride);
    check_close(planes.data(), expected);
  }
}

// The first of voc-release4's 18 directions that lies nearest.
int orientation(double dx, double dy) {
  constexpr int kCosines[] = {10000, 9397, 7660, 5000, 1736, -1736, -5000, -7660, -9397};
  constexpr int kSines[] = {0, 3420, 6428, 8660, 9848, 9848, 8660, 6428, 3420};
  int bin = 0;
  double best = 0;
  for (int i = 0; i < kBins / 2; ++i) {
    const double along = kCosines[i] * dx + kSines[i] * dy;
    if (std::abs(along) <= best) continue;
    best = std::abs(along);
    bin = along > 0 ? i : i + kBins / 2;
  }
  return bin;
}

void check_gradients(int n, int brightest, Random& random) {
  const int stride = n + 2;
  Padded<float> pixels(9 * stride, 0);
  for (int i = 0; i < 9 * stride; ++i) pixels[i] = float(random.between<int>(0, brightest));
  const float* above = pixels.data();
  const float* row = above + 3 * stride;
  const float* below = row + 3 * stride;
  Doubles lengths(n, -1);
  Doubles bins(n);
  for (int x = 0; x < n; ++x) {
    for (int at = x + 1; at < 3 * stride; at += stride) {
      const double dx = row[at + 1] - row[at - 1];
      const double dy = below[at] - above[at];
      const double length = std::sqrt(dx * dx + dy * dy);
      if (length <= lengths[x]) continue;
      lengths[x] = length;
      bins[x] = orientation(dx, dy);
    }
  }
  Padded<float> magnitude(n, 0);
  Padded<std::uint8_t> bin(n, 0);
  kernels().gradients(above, row, below, stride, n, magnitude.data(), bin.data());
  check_close(magnitude.data(), lengths, 1e-4);
  check_close(bin.data(), bins);
}

TEST_CASE("gradients") {
  Random random;
  // Few grey levels give ties between colours, and gradients along the axes.
  for (const int brightest : {0, 2, 255}) {
    for (const int n : sizes_around(kernels().lanes)) {
      INFO("n ", n, ", brightest ", brightest);
      check_gradients(n, brightest, random);
    }
    check_gradients(5000, brightest, random);
  }
}

TEST_CASE("vote") {
  Random random;
  constexpr float kDown = 0.3f;
  for (const int cell : {2, 4, 5, 8}) {
    for (const int first : {0, 1, cell, cell + 1}) {
      for (const int n : sizes_around(cell)) {
        INFO("cell ", cell, ", first ", first, ", n ", n);
        const int last = first + n;
        const int size = (last / cell + 1) * kBlockFloats;
        const Padded<float> magnitude(last, random, 0, 360);
        const Padded<std::uint8_t> bin(last, random, 0, kBins - 1);
        Padded<float> blocks(size, random, 0, 10);
        Doubles expected = blocks.first(size);
        for (int x = first; x < last; ++x) {
          // The centre of an odd cell is a pixel's; that of an even one lies between two.
          const double right = (x % cell + (cell % 2 ? 0 : 0.5)) / cell;
          for (int corner = 0; corner < kCorners; ++corner) {
            const double share =
                (corner % 2 ? right : 1 - right) * (corner / 2 ? kDown : 1 - kDown);
            expected[x / cell * kBlockFloats + bin[x] * kCorners + corner] += share * magnitude[x];
          }
        }
        kernels().vote(magnitude.data(), bin.data(), first, last, cell, kDown, blocks.data());
        check_close(blocks.data(), expected, 1e-3);
      }
    }
  }
}

TEST_CASE("gather_cells") {
  Random random;
  for (const int cells : sizes_around(4)) {
    CAPTURE(cells);
    Padded<float> blocks((cells + 1) * kBlockFloats, random, 0, 1);
    Padded<float> upper(cells * kCellFloats, random, 0, 1);
    Padded<float> lower(cells * kCellFloats, -1);
    Padded<float> energy(cells, -1);
    Doubles completed = upper.first(cells * kCellFloats);
    Doubles started(completed.size());
    for (int i = 0; i < cells * kCellFloats; ++i) {
      const float* left = blocks.data() + i * kCorners;
      const float* right = left + kBlockFloats;
      completed[i] += left[1] + right[0];
      started[i] = left[3] + right[2];
    }
    Doubles energies(cells);
    for (int x = 0; x < cells; ++x) {
      const double* bins = &completed[x * kCellFloats];
      for (int i = 0; i < kBins / 2; ++i) energies[x] += std::pow(bins[i] + bins[i + kBins / 2], 2);
    }
    kernels().gather_cells(blocks.data(), cells, upper.data(), lower.data(), energy.data());
    check_close(upper.data(), completed, 1e-5);
    check_close(lower.data(), started, 1e-5);
    check_close(energy.data(), energies, 1e-3);
    check_close(blocks.data(), Doubles((cells + 1) * kBlockFloats));
  }
}

TEST_CASE("normalise") {
  Random random;
  constexpr int kChannels = 32;
  constexpr int kTexture = 27;
  for (const int n : sizes_around(4)) {
    CAPTURE(n);
    Padded<float> cells(n * kCellFloats, 0);
    for (int i = 0; i < n * kCellFloats; ++i) {
      if (i % kCellFloats < kBins) cells[i] = random.between<float>(0, 1);
    }
    const Padded<float> above(n + 1, random, 0, 0.4);
    const Padded<float> below(n + 1, random, 0, 0.4);
    Doubles expected(n * kChannels);
    for (int x = 0; x < n; ++x) {
      const float* bins = cells.data() + x * kCellFloats;
      const double norms[] = {below[x + 1], above[x + 1], below[x], above[x]};
      double* features = &expected[x * kChannels];
      for (int group = 0; group < 4; ++group) {
        const auto capped = [&](double value) { return std::min(value * norms[group], 0.2); };
        for (int i = 0; i < kBins; ++i) {
          features[i] += 0.5 * capped(bins[i]);
          features[kTexture + group] += 0.2357 * capped(bins[i]);
          if (i < kBins / 2) features[kBins + i] += 0.5 * capped(bins[i] + bins[i + kBins / 2]);
        }
      }
    }
    Padded<float> out(n * kChannels, -1);
    kernels().normalise(cells.data(), above.data(), below.data(), n, out.data());
    check_close(out.data(), expected, 1e-6);
  }
}

}  // namespace
}  // namespace sparselets::test
