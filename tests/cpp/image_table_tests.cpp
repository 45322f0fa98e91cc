// The kernels of image_table.hpp against plain references.
#include <array>

#include "support.hpp"

namespace sparselets::test {
namespace {

using detail::kBins;
using detail::kBinUnit;
using detail::kMostLanes;
constexpr int kChannels = 32;

// A caller's image has no slack: a sanitizer sees any read past these bytes.
std::vector<std::uint8_t> random_bytes(int count, Random& random, int brightest = 255) {
  std::vector<std::uint8_t> bytes(count);
  for (std::uint8_t& byte : bytes) byte = random.between<std::uint8_t>(0, brightest);
  return bytes;
}

// Resizing is the same to the last bit on every set: each step is rounded once.
template <class T>
double weighted_sum(const T* values, int step, const float* weights, int taps) {
  float sum = 0;
  for (int t = 0; t < taps; ++t) sum = std::fma(weights[t], float(values[t * step]), sum);
  return sum;
}

TEST_CASE("blend_bytes") {
  Random random;
  for (const int n : sizes_around(kernels().lanes)) {
    for (const int taps : {1, 2, 3, 5}) {
      INFO("n ", n, ", taps ", taps);
      const int stride = 3 * n + 2;
      const int plane = n + kMostLanes;
      const auto image = random_bytes((taps - 1) * stride + 3 * n, random);
      const Padded<float> weights(taps, random, 0, 1);
      Padded<float> out(3 * plane, 0);
      kernels().blend_bytes(image.data(), stride, weights.data(), taps, n, out.data(), plane);
      for (int c = 0; c < 3; ++c) {
        Doubles expected(n);
        for (int x = 0; x < n; ++x)
          expected[x] = weighted_sum(&image[3 * x + c], stride, weights.data(), taps);
        check_close(out.data() + c * plane, expected);
      }
    }
  }
}

TEST_CASE("round_pixels interleaves the nearest bytes") {
  Random random;
  for (const int n : sizes_around(kernels().lanes)) {
    CAPTURE(n);
    const int plane = n + 3;
    const Padded<float> row(3 * plane, random, -20, 280);
    Padded<std::uint8_t> out(3 * n, 7);
    Doubles expected;
    for (int i = 0; i < 3 * n; ++i)
      expected.push_back(std::round(std::clamp(row[i % 3 * plane + i / 3], 0.0f, 255.0f)));
    kernels().round_pixels(row.data(), plane, n, out.data());
    check_close(out.data(), expected);
  }
}

TEST_CASE("blend_floats") {
  Random random;
  for (const int n : sizes_around(kernels().lanes)) {
    for (const int taps : {1, 2, 3, 5}) {
      INFO("n ", n, ", taps ", taps);
      const int stride = n + 3;
      const Padded<float> rows(taps * stride, random, 0, 255);
      const Padded<float> weights(taps, random, 0, 1);
      Padded<float> out(n, 0);
      kernels().blend_floats(rows.data(), stride, weights.data(), taps, n, out.data());
      Doubles expected(n);
      for (int x = 0; x < n; ++x)
        expected[x] = weighted_sum(rows.data() + x, stride, weights.data(), taps);
      check_close(out.data(), expected);
    }
  }
}

void check_blend_columns(int n, int taps, double step, Random& random) {
  constexpr int kOrigin = 5;
  const int size = n + kMostLanes;
  const int row_plane = int(n * step) + taps + 2;
  const Padded<float> row(3 * row_plane, random, 0, 255);
  const Padded<float> weights(taps * size, random, 0, 1);
  std::vector<int> first(size);
  for (int x = 0; x < size; ++x) first[x] = kOrigin + int(std::min(x, n - 1) * step + 0.7);
  Padded<float> out(3 * size, 0);
  kernels().blend_columns(row.data(), row_plane,
                          {first.data(), kOrigin, weights.data(), size, taps}, n, out.data(), size);
  for (int c = 0; c < 3; ++c) {
    Doubles expected(n);
    for (int x = 0; x < n; ++x) {
      std::vector<float> own(taps);
      for (int t = 0; t < taps; ++t) own[t] = weights[t * size + x];
      expected[x] =
          weighted_sum(row.data() + c * row_plane + first[x] - kOrigin, 1, own.data(), taps);
    }
    check_close(out.data() + c * size, expected);
  }
}

TEST_CASE("blend_columns") {
  Random random;
  for (const int n : sizes_around(kernels().lanes)) {
    for (const int taps : {1, 2, 3, 4, 7}) {
      for (const double step : {0.4, 1.3, 2.0, 2.1, 6.5}) {
        INFO("n ", n, ", taps ", taps, ", step ", step);
        check_blend_columns(n, taps, step, random);
      }
    }
  }
}

// Where the four pixels are equal, the order of rounding decides between two bytes.
int bilinear(const detail::BilinearRow& row, int at, float right) {
  const float left = 1 - right;
  return int(row.upper_share * left * row.upper[at] + row.upper_share * right * row.upper[at + 3] +
             row.lower_share * left * row.lower[at] + row.lower_share * right * row.lower[at + 3]);
}

void check_sample_bytes(int n, double step, bool flat, Random& random) {
  constexpr int kOrigin = 3;
  constexpr int kUppers[] = {0, 0, 1, 2, 4};
  const int available = std::max(int((n - 1) * step) + 2, detail::kLeastBilinearPixels);
  auto image = random_bytes(6 * 3 * available, random);
  if (flat) std::fill(image.begin(), image.end(), 201);
  std::vector<detail::BilinearRow> rows;
  for (const int y : kUppers) {
    const float down = random.between<float>(0, 1);
    rows.push_back({&image[y * 3 * available], &image[(y + 1) * 3 * available], 1 - down, down});
  }
  std::vector<int> left(n + kMostLanes);
  for (int x = 0; x < n + kMostLanes; ++x) left[x] = kOrigin + int(std::min(x, n - 1) * step);
  const Padded<float> right(n, random, 0, 1);
  const int stride = 3 * n + 4 * kMostLanes;
  std::vector<std::uint8_t> out(rows.size() * stride);
  kernels().sample_bytes(rows.data(), int(rows.size()),
                         {left.data(), right.data(), kOrigin, available}, n, out.data(), stride);
  for (std::size_t y = 0; y < rows.size(); ++y) {
    Doubles expected(3 * n);
    for (int i = 0; i < 3 * n; ++i)
      expected[i] = bilinear(rows[y], 3 * (left[i / 3] - kOrigin) + i % 3, right[i / 3]);
    check_close(&out[y * stride], expected);
  }
}

TEST_CASE("sample_bytes") {
  Random random;
  for (const int n : sizes_around(kernels().lanes)) {
    for (const double step : {0.5, 1.2, 1.33}) {
      INFO("n ", n, ", step ", step);
      check_sample_bytes(n, step, false, random);
      check_sample_bytes(n, step, true, random);
    }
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

// Checks both kernels on three rows of n + 2 RGB pixels. A gradient of zero may have any bin.
void check_gradients(const std::vector<std::uint8_t>& image, int n, int later) {
  const int stride = 3 * (n + 2);
  const std::uint8_t* middle = &image[stride + 3];
  Doubles lengths(n, -1);
  Doubles bins(n);
  for (int at = 0; at < 3 * n; ++at) {
    const int x = at / 3;
    const double dx = middle[at + 3] - middle[at - 3];
    const double dy = middle[at + stride] - middle[at - stride];
    const double length = std::sqrt(dx * dx + dy * dy);
    if (length < lengths[x] || (length == lengths[x] && x >= later)) continue;
    lengths[x] = length;
    bins[x] = kBinUnit * orientation(dx, dy);
  }
  Padded<float> magnitude(n, 0);
  Padded<std::uint8_t> bin(n, 0);
  const auto check = [&] {
    for (int x = 0; x < n; ++x) {
      if (lengths[x] == 0 && bin[x] < kBins * kBinUnit && bin[x] % kBinUnit == 0) bin[x] = 0;
    }
    check_close(magnitude.data(), lengths, 1e-4);
    check_close(bin.data(), bins);
  };
  kernels().byte_gradients({middle - stride, middle, middle + stride}, n, later, magnitude.data(),
                           bin.data());
  check();
  if (later > 0) return;
  Padded<float> planes(3 * stride, 0);
  for (int i = 0; i < 3 * stride; ++i)
    planes[i / stride * stride + i % 3 * (n + 2) + i % stride / 3] = image[i];
  const float* row = planes.data() + stride + 1;
  magnitude = Padded<float>(n, 0);
  bin = Padded<std::uint8_t>(n, 0);
  kernels().gradients({row - stride, row, row + stride}, n + 2, n, magnitude.data(), bin.data());
  check();
}

TEST_CASE("gradients and byte_gradients") {
  Random random;
  std::vector<int> sizes = sizes_around(kernels().lanes);
  sizes.insert(sizes.end(), {256, 257, 2000});
  // Few grey levels give ties between colours, and gradients along the axes.
  for (const int brightest : {0, 2, 255}) {
    for (const int n : sizes) {
      for (const int later : {-3, 0, n / 2, n}) {
        INFO("n ", n, ", brightest ", brightest, ", later ", later);
        check_gradients(random_bytes(9 * (n + 2), random, brightest), n, later);
      }
    }
  }
}

TEST_CASE("every gradient of bytes gets the nearest direction") {
  constexpr int kCount = 2 * 511;
  constexpr int kStride = 3 * (kCount + 2);
  // Pixels 1, 3, 5, ... have each dy in turn, and dx with either sign.
  for (int dx = 0; dx <= 255; ++dx) {
    for (const int phase : {0, 2}) {
      std::vector<std::uint8_t> image(3 * kStride);
      for (int x = 0; x < kCount; ++x) {
        const int dy = x / 2 - 255;
        image[3 * x] = std::uint8_t(std::max(-dy, 0));
        image[kStride + 3 * x] = std::uint8_t(x % 4 == phase ? dx : 0);
        image[2 * kStride + 3 * x] = std::uint8_t(std::max(dy, 0));
      }
      check_gradients(image, kCount, 0);
    }
  }
}

double energy(const double* votes, int line) {
  double sum = 0;
  for (int i = 0; i < kBins / 2; ++i)
    sum += std::pow(votes[i * line] + votes[(i + kBins / 2) * line], 2);
  return sum;
}

void check_histograms(int cell, int blocks, int first, int last, Random& random) {
  const int line = blocks + kMostLanes;
  const int stride = (blocks + 3) * cell;
  const Padded<float> magnitude(2 * stride, random, 0, 1);
  Padded<std::uint8_t> bin(2 * stride, 0);
  for (int i = 0; i < 2 * stride; ++i) bin[i] = kBinUnit * random.between<int>(0, kBins - 1);
  const detail::VoterRow rows[] = {{magnitude.data(), bin.data(), 0.3f},
                                   {magnitude.data() + stride, bin.data() + stride, 0.9f}};
  Padded<float> upper((kBins + 1) * line, random, 0, 1);
  Padded<float> lower((kBins + 1) * line, -1);
  Doubles completed = upper.first((kBins + 1) * line);
  Doubles started(completed.size());
  for (const detail::VoterRow& row : rows) {
    for (int x = first; x < last; ++x) {
      // The centre of an odd cell is a pixel's; that of an even one lies between two.
      const double right = (x % cell + (cell % 2 ? 0 : 0.5)) / cell;
      for (int side = 0; side < 2; ++side) {
        const int at = row.bin[x] / kBinUnit * line + x / cell + side;
        const double vote = (side ? right : 1 - right) * row.magnitude[x];
        completed[at] += (1 - row.down) * vote;
        started[at] += row.down * vote;
      }
    }
  }
  for (int b = 0; b < blocks; ++b) {
    completed[kBins * line + b] = energy(&completed[b], line);
    started[kBins * line + b] = -1;
  }
  kernels().histograms({rows, 2, first, last, cell}, blocks, upper.data(), lower.data(), line);
  for (int at = 0; at <= kBins * line; at += line) {
    check_close(upper.data() + at, Doubles(&completed[at], &completed[at] + blocks),
                at < kBins * line ? 1e-5 : 1e-3);
    check_close(lower.data() + at, Doubles(&started[at], &started[at] + blocks), 1e-5);
  }
}

TEST_CASE("histograms") {
  Random random;
  for (const int cell : {1, 2, 4, 5, 8, 64}) {
    for (const int blocks : {3, 4, 5, 15, 16, 17, 50}) {
      for (const int margin : {0, 1, cell + 1}) {
        INFO("cell ", cell, ", blocks ", blocks, ", margin ", margin);
        check_histograms(cell, blocks, margin, blocks * cell - margin, random);
      }
    }
  }
}

TEST_CASE("normalise") {
  Random random;
  constexpr int kTexture = 27;
  for (const int n : sizes_around(kernels().lanes)) {
    CAPTURE(n);
    const int line = n + 2;
    const int size = (kBins + 1) * line;
    Padded<float> rows(3 * size, random, 0, 0.6);
    const float* cells = rows.data() + size + 1;
    Doubles expected((n + 1) * kChannels, -1);
    std::fill_n(expected.begin(), n * kChannels, 0);
    for (int x = 0; x < n; ++x) {
      double* features = &expected[x * kChannels];
      for (int group = 0; group < 4; ++group) {
        const float* energies = cells + kBins * line + x - group / 2 - group % 2 * size;
        const double sum = 1e-4 + energies[0] + energies[1] + energies[size] + energies[size + 1];
        const auto capped = [&](double value) { return std::min(value / std::sqrt(sum), 0.2); };
        const auto votes = [&](int bin) { return cells[bin * line + x]; };
        for (int i = 0; i < kBins; ++i) {
          features[i] += 0.5 * capped(votes(i));
          features[kTexture + group] += 0.2357 * capped(votes(i));
          if (i < kBins / 2) features[kBins + i] += 0.5 * capped(votes(i) + votes(i + kBins / 2));
        }
      }
    }
    Padded<float> out((n + 1) * kChannels, -1);
    kernels().normalise(cells - size, cells, cells + size, line, n, out.data());
    check_close(out.data(), expected, 1e-6);
    for (int x = 0; x < n; ++x) {
      CHECK(*std::max_element(&out[x * kChannels], &out[x * kChannels] + kTexture) <= 0.4f);
    }
  }
}

std::array<double, 4> opponent_colour(double r, double g, double b) {
  const double red = 2 * (r - g);
  const double yellow = r + g - 2 * b;
  const double chroma = std::hypot(red, yellow);
  const double squeeze = 0.425 / (0.425 + chroma);
  return {0.85 * (r + g + b) / 3, 0.425 + squeeze * red, 0.425 + squeeze * yellow,
          2 * squeeze * chroma};
}

TEST_CASE("opponent_cells") {
  Random random;
  for (const int cell : {2, 4, 6, 8}) {
    for (const int n : sizes_around(kernels().lanes)) {
      INFO("cell ", cell, ", n ", n);
      const int plane = n * cell + 1;
      const Padded<float> pixels(3 * cell * plane, random, 0, 255);
      Doubles expected((n + 1) * kChannels, -1);
      for (int x = 0; x < n; ++x) {
        double mean[3] = {};
        for (int row = 0; row < 3 * cell; ++row) {
          for (int i = 0; i < cell; ++i)
            mean[row % 3] += pixels[row * plane + x * cell + i] / (255.0 * cell * cell);
        }
        std::copy_n(opponent_colour(mean[0], mean[1], mean[2]).begin(), 4,
                    &expected[x * kChannels]);
      }
      Padded<float> out((n + 1) * kChannels, -1);
      kernels().opponent_cells(pixels.data(), plane, cell, n, out.data());
      check_close(out.data(), expected, 1e-5);
    }
  }
}

}  // namespace
}  // namespace sparselets::test
