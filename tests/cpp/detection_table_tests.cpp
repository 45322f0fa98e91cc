// The kernels of detection_table.hpp against plain references.
#include <limits>

#include "support.hpp"

namespace sparselets::test {
namespace {

using detail::kDiscSide;
using detail::kShortCost;
using detail::kShortRange;
using detail::plane_kernels;

constexpr int kChannels = 32;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <class T>
int lanes_of() {
  return kernels().lanes * int(sizeof(float) / sizeof(T));
}

template <class Weight, class Feature>
double dot(const Weight* weights, int weight_stride, const Feature* features, int feature_stride,
           int rows, int width) {
  double sum = 0;
  for (int y = 0; y < rows; ++y) {
    for (int i = 0; i < width; ++i) {
      sum += double(weights[y * weight_stride + i]) * features[y * feature_stride + i];
    }
  }
  return sum;
}

TEST_CASE("quantise rounds to the nearest byte, from 0 to 255") {
  for (const int count : {1, 2, 3, 16}) {
    CAPTURE(count);
    const int size = count * kChannels;
    Padded<float> cells(size, 0);
    Padded<std::uint8_t> out(size + 1, 7);
    Doubles expected = out.first(size + 1);
    for (int i = 0; i < size; ++i) {
      expected[i] = 255 - i / 2;
      cells[i] = float(std::max(expected[i] + (i % 2 ? 0.49 : -0.49), 0.0) / detail::kByteScale);
    }
    kernels().quantise(cells.data(), count, out.data());
    check_close(out.data(), expected);
  }
}

// A filter in bytes, and the features under the largest square of its moves.
struct ByteScene {
  int rows;
  int cells;
  int stride = (cells + kDiscSide) * kChannels;
  Padded<std::int8_t> weights{rows * cells * kChannels, 0};
  Padded<std::uint8_t> features{(rows + kDiscSide) * stride, 0};

  detail::Disc disc(float unit) const {
    return {weights.data(), rows, cells, unit, features.data(), stride, {}, {}};
  }
};

double plain_best_in_disc(int radius, const detail::Disc& disc) {
  double best = -kInfinity;
  const int width = disc.cells * kChannels;
  for (int y = 0; y <= 2 * radius; ++y) {
    for (int x = 0; x <= 2 * radius; ++x) {
      if (std::abs(y - radius) + std::abs(x - radius) > radius + 1) continue;
      const std::uint8_t* window = disc.features + y * disc.stride + x * kChannels;
      const double sum = dot(disc.weights, width, window, int(disc.stride), disc.rows, width);
      best = std::max(best, sum * disc.unit - disc.row_costs[y] - disc.column_costs[x]);
    }
  }
  return best;
}

// Barring all moves but one shows each response alone, and which moves the disc holds.
void check_every_move(detail::Disc disc) {
  for (int radius = 0; radius <= kDiscSide / 2; ++radius) {
    for (int y = 0; y <= 2 * radius; ++y) {
      for (int x = 0; x <= 2 * radius; ++x) {
        INFO("radius ", radius, ", move ", y, " ", x);
        std::fill_n(disc.row_costs, kDiscSide, kInfinity);
        std::fill_n(disc.column_costs, kDiscSide, kInfinity);
        disc.row_costs[y] = 1;
        disc.column_costs[x] = 2;
        REQUIRE(kernels().best_in_disc(radius, disc) == plain_best_in_disc(radius, disc));
      }
    }
  }
}

TEST_CASE("best_in_disc") {
  Random random;
  for (const auto& [rows, cells] : {std::pair{1, 2}, {2, 4}, {6, 6}, {3, 10}}) {
    ByteScene scene{rows, cells};
    INFO("rows ", scene.rows, ", cells ", scene.cells);
    // No sum over a pair of channels may leave 16 bits.
    const int largest = 32767 / (2 * 255 * rows * cells);
    scene.weights = {rows * cells * kChannels, random, -1.0 * largest, 1.0 * largest};
    scene.features = {(rows + kDiscSide) * scene.stride, random, 0, 255};
    detail::Disc disc = scene.disc(0.25f);
    check_every_move(disc);
    for (int radius = 1; radius <= kDiscSide / 2; ++radius) {
      for (float& cost : disc.row_costs) cost = float(random.between<int>(0, 500));
      for (float& cost : disc.column_costs) cost = float(random.between<int>(0, 500));
      CHECK(kernels().best_in_disc(radius, disc) == plain_best_in_disc(radius, disc));
    }
  }
}

// Each pair of channels in [first, last) sums to 128 x 255, the most that 16 bits hold.
void check_full_sums(int first, int last) {
  for (const int sign : {1, -1}) {
    INFO("sign ", sign, ", channels ", first, " to ", last);
    ByteScene spread{2, 4};
    ByteScene in_one_cell{2, 4};
    for (int channel = first; channel < last; ++channel) {
      for (int cell = 0; cell < 8; ++cell) spread.weights[cell * kChannels + channel] = 8 * sign;
      in_one_cell.weights[channel] = sign * (channel % 2 ? 127 : 1);
    }
    for (ByteScene* scene : {&spread, &in_one_cell}) {
      scene->features = {(scene->rows + kDiscSide) * scene->stride, 255};
      CHECK(kernels().best_in_disc(1, scene->disc(1)) == sign * 128 * 255 * (last - first) / 2);
      check_every_move(scene->disc(1));
    }
  }
}

TEST_CASE("best_in_disc is exact when pairs of channels fill their 16 bits") {
  check_full_sums(0, kChannels / 2);
  check_full_sums(kChannels / 2, kChannels);
  check_full_sums(0, kChannels);
}

TEST_CASE_TEMPLATE("range", T, float, Short) {
  for (const int block : {lanes_of<T>(), 4 * lanes_of<T>()}) {
    for (const int n : sizes_around(block)) {
      for (int at = 0; at < n; ++at) {
        INFO("n ", n, ", extreme at ", at);
        // Were the values past the end read, they would widen the range.
        Padded<T> in(n, at % 2 ? 32767 : -32768);
        std::fill_n(in.data(), n, 5);
        in[at] = at % 3 ? 32766 : -32767;
        T low = 2;
        T high = 3;
        plane_kernels<T>().range(in.data(), n, &low, &high);
        REQUIRE(low == std::min<T>(in[at], 2));
        REQUIRE(high == std::max<T>(in[at], n > 1 ? 5 : 3));
      }
    }
  }
}

template <class T>
void check_split_phases(int step, int cols, int begin, int end, Random& random) {
  INFO("step ", step, ", cols ", cols, ", columns ", begin, " to ", end);
  constexpr int kRows = 3;
  const int in_stride = end - begin + 1;
  const int phase_stride = kRows * cols + lanes_of<T>();
  const Padded<T> in(kRows * in_stride, random, -kShortRange, kShortRange);
  const Padded<T> border(step * cols, random, -kShortRange, kShortRange);
  Padded<T> out(step * phase_stride, 0);
  plane_kernels<T>().split_phases(in.data(), in_stride, kRows, cols, begin, end, border.data(),
                                  step, out.data(), cols, phase_stride);
  for (int phase = 0; phase < step; ++phase) {
    Doubles expected;
    for (int y = 0; y < kRows; ++y) {
      for (int x = phase; x < step * cols; x += step) {
        expected.push_back(x >= begin && x < end ? in[y * in_stride + x - begin] : border[x]);
      }
    }
    check_close(out.data() + phase * phase_stride, expected);
  }
}

TEST_CASE_TEMPLATE("split_phases", T, float, Short) {
  Random random;
  for (const int step : {1, 2, 3, 4}) {
    for (const int cols : sizes_around(lanes_of<T>())) {
      const int all = step * cols;
      for (const int begin : {0, 1, all / 2}) {
        for (const int end : {begin, (begin + all) / 2, all}) {
          check_split_phases<T>(step, cols, begin, end, random);
        }
      }
    }
  }
}

TEST_CASE_TEMPLATE("best_tap", T, float, Short) {
  Random random;
  for (const int block : {4 * lanes_of<T>(), 8 * lanes_of<T>()}) {
    for (const int n : sizes_around(block)) {
      for (const int count : {1, 2, 9}) {
        INFO("n ", n, ", taps ", count);
        // The lowest score that a second pass can meet has paid one whole cost already.
        constexpr int kLowest = -kShortRange - kShortCost;
        Padded<T> scores(n + count, random, kLowest, kShortRange);
        scores[0] = kLowest;
        scores[n + count - 1] = kShortRange;
        std::vector<detail::Tap<T>> taps(count);
        Doubles expected(n, -kInfinity);
        for (int t = 0; t < count; ++t) {
          const T gain = t ? random.between<T>(-kShortCost, 0) : -kShortCost;
          taps[t].source = scores.data() + t;
          std::fill(std::begin(taps[t].gain), std::end(taps[t].gain), gain);
          for (int i = 0; i < n; ++i)
            expected[i] = std::max<double>(expected[i], scores[i + t] + gain);
        }
        Padded<T> out(n, 0);
        plane_kernels<T>().best_tap(taps.data(), count, n, out.data());
        check_close(out.data(), expected);
      }
    }
  }
}

TEST_CASE_TEMPLATE("add_rows", T, float, Short) {
  Random random;
  constexpr int kRows = 3;
  constexpr float kUnit = 1e-3f;
  const int lanes = kernels().lanes;
  for (const int cols : sizes_around(lanes)) {
    CAPTURE(cols);
    const int in_stride = cols + 1;
    const int out_stride = (cols + lanes - 1) / lanes * lanes;
    Padded<T> in(kRows * in_stride, random, -32768, 32767);
    in[0] = -32768;
    in[in_stride] = 32767;
    Padded<float> out(kRows * out_stride, random, -1, 1);
    const Doubles before = out.first(kRows * out_stride);
    plane_kernels<T>().add_rows(in.data(), in_stride, kRows, cols, kUnit, out.data(), out_stride);
    for (int y = 0; y < kRows; ++y) {
      Doubles expected(cols);
      for (int x = 0; x < cols; ++x) {
        expected[x] = before[y * out_stride + x] + double{kUnit} * in[y * in_stride + x];
      }
      check_close(out.data() + y * out_stride, expected, 1e-5);
    }
  }
}

}  // namespace
}  // namespace sparselets::test
