// The kernels of estimate.hpp, and the weights that they are given, against plain references.
#include <numeric>

#include "detection/model/atoms.hpp"
#include "support.hpp"
#include "support/rect.hpp"

namespace sparselets::test {
namespace {

using namespace detail;
using Byte = std::uint8_t;

const std::vector<int> kPlaneSizes = {kByteLine, kByteChunk, 3 * kByteLine, 15 * kByteLine};

TEST_CASE("project_cells rounds down and clips") {
  Random random;
  for (const int n : kPlaneSizes) {
    for (const int pairs : {1, 6, 16}) {
      INFO("cells ", n, ", pairs ", pairs);
      // Whole eighths add up exactly in any order.
      Padded<float> features(n * kCellChannels, 0);
      Padded<float> weights(2 * pairs * (kCellChannels + 1), 0);
      for (int i = 0; i < n * kCellChannels; ++i) features[i] = random.between<int>(0, 8) / 8.0f;
      for (int i = 0; i < 2 * pairs * (kCellChannels + 1); ++i)
        weights[i] = random.between<int>(-70, 75);
      std::vector<const float*> cells;
      for (int i = 0; i < n; ++i) cells.push_back(features.data() + i * 7 % n * kCellChannels);
      const int stride = 2 * n + 3;
      Padded<Byte> out(pairs * stride, 9);
      Doubles expected = out.first(pairs * stride);
      for (int c = 0; c < 2 * pairs; ++c) {
        const float* w = weights.data() + c * (kCellChannels + 1);
        for (int i = 0; i < n; ++i) {
          const double sum =
              std::inner_product(w, w + kCellChannels, cells[i], double(w[kCellChannels]));
          expected[c / 2 * stride + 2 * i + c % 2] = std::floor(std::clamp(sum, 0.0, 255.0));
        }
      }
      kernels().bytes.project_cells(cells.data(), n, weights.data(), pairs, out.data(), stride);
      check_close(out.data(), expected);
    }
  }
}

TEST_CASE("fold_bytes") {
  Random random;
  for (const int n : kPlaneSizes) {
    for (const int flips : {0, 0x00ff, 0xff00, 0xffff}) {
      Padded<Byte> first(n, random, 0, 255);
      Padded<Byte> second(n, random, 0, 255);
      for (int i = 0; i < 8; ++i) first[i] = 255 * (i / 2 % 2), second[i] = 255 * (i / 4);
      Padded<Byte> out(n + 1, 9);
      Doubles expected = out.first(n + 1);
      for (int i = 0; i < n; ++i) {
        const int other = flips >> 8 * (i % 2) & 1 ? 255 - second[i] : second[i];
        expected[i] = (first[i] + other + 1) / 2;
      }
      kernels().bytes.fold_bytes(first.data(), second.data(), Short(flips), n, out.data());
      check_close(out.data(), expected);
    }
  }
}

// A matrix's results for inputs(input, position), by row and position.
template <class Inputs>
Doubles multiply(const ByteMatrix& matrix, int n, bool paired, Inputs inputs) {
  const int pairs = matrix.pairs();
  const int stride = 2 * n + 6;
  Padded<Byte> in(pairs * stride, 0);
  std::vector<std::ptrdiff_t> offsets;
  for (int pair = 0; pair < pairs; ++pair) {
    offsets.push_back((pairs - 1 - pair) * stride);
    for (int i = 0; i < 2 * n; ++i) in[offsets.back() + i] = inputs(2 * pair + i % 2, i / 2);
  }
  const int width = paired ? 2 : 1;
  const int planes = round_up(matrix.rows(), kByteRows) * matrix.results_per_row() / width;
  Padded<Byte> out(planes * stride, 9);
  ByteProduct product = matrix.product(0, matrix.rows());
  product.positions = n;
  product.in = in.data();
  product.offsets = offsets.data();
  product.in_chunk_stride = 2 * kByteChunk;
  product.paired = paired;
  product.out = out.data();
  product.out_stride = stride;
  product.out_chunk_stride = width * kByteChunk;
  kernels().bytes.multiply_bytes(product);
  Doubles results;
  for (int row = 0; row < matrix.rows() * matrix.results_per_row(); ++row) {
    const Byte* plane = out.data() + row / width * stride;
    for (int i = 0; i < n; ++i) results.push_back(plane[width * i + row % width]);
    CHECK(plane[width * n] == 9);
  }
  return results;
}

TEST_CASE("multiply_bytes") {
  Random random;
  for (const int n : kPlaneSizes) {
    for (const int rows : sizes_around(kByteRows)) {
      for (const int inputs : {1, 2, 7, 40}) {
        INFO("positions ", n, ", rows ", rows, ", inputs ", inputs);
        const Padded<Byte> values((inputs + 1) * n, random, 64, 192);
        ByteMatrix matrix(inputs);
        Doubles expected;
        for (int row = 0; row < rows; ++row) {
          std::vector<float> weights(inputs);
          for (float& weight : weights) weight = random.between<int>(-20, 20);
          matrix.add_row(weights.data(), 1 / 128.0, row - 3);
          for (int i = 0; i < n; ++i) {
            double sum = 128 + row - 3;
            for (int k = 0; k < inputs; ++k) sum += weights[k] / 128 * (values[k * n + i] - 128);
            expected.push_back(std::clamp(std::floor(sum + 0.5), 0.0, 255.0));
          }
        }
        for (const bool paired : {false, true}) {
          const auto input = [&](int k, int i) { return values[k * n + i]; };
          check_close(multiply(matrix, n, paired, input).data(), expected);
        }
      }
    }
  }
}

TEST_CASE("multiply_bytes gives each row's twin, with the odd pairs negated") {
  Random random;
  constexpr int kInputs = 12;
  for (const int n : kPlaneSizes) {
    for (const int rows : sizes_around(kByteRows)) {
      for (const int odd_pairs : {1, 4, kInputs / 2}) {
        INFO("positions ", n, ", rows ", rows, ", odd pairs ", odd_pairs);
        const Padded<Byte> values(kInputs * n, random, 0, 255);
        ByteMatrix twinned(kInputs, odd_pairs);
        ByteMatrix plain(kInputs);
        for (int row = 0; row < rows; ++row) {
          std::vector<float> weights(kInputs);
          for (float& weight : weights) weight = random.between<int>(-40, 40);
          twinned.add_row(weights.data(), 1 / 128.0, row - 3);
          plain.add_row(weights.data(), 1 / 128.0, row - 3);
          for (int k = kInputs - 2 * odd_pairs; k < kInputs; ++k) weights[k] = -weights[k];
          plain.add_row(weights.data(), 1 / 128.0, row - 3);
        }
        const auto input = [&](int k, int i) { return values[k * n + i]; };
        check_close(multiply(twinned, n, false, input).data(), multiply(plain, n, false, input));
      }
    }
  }
}

TEST_CASE("multiply_bytes at the largest weights and inputs") {
  const auto extreme = [](int k, int i) { return i >> k & 1 ? 255 : 0; };
  for (const double gain : {127 / 256.0, 0.9}) {
    for (const std::vector<float>& weights : {std::vector<float>{1, 1},
                                              {-1, -1},
                                              {2, 0},
                                              {-1, 1},
                                              {1, 1, -1, -1},
                                              {1, 1, -1, -1, 1, -1}}) {
      if (gain > 0.5 && weights.size() > 4) continue;
      ByteMatrix matrix(int(weights.size()));
      matrix.add_row(weights.data(), gain, 0);
      Doubles expected;
      Doubles found = multiply(matrix, kByteLine, false, extreme);
      for (int i = 0; i < kByteLine; ++i) {
        double sum = 0;
        for (int k = 0; k < int(weights.size()); ++k)
          sum += gain * weights[k] * (extreme(k, i) - 128);
        // Sums clip up to twice a byte's range, and only then wrap round.
        const double wraps_at = gain > 0.5 ? 510 : 250;
        expected.push_back(std::abs(sum) < wraps_at ? std::clamp(128 + sum, 0.0, 255.0) : found[i]);
      }
      check_close(found.data(), expected, 3);
      CHECK(multiply(matrix, kByteLine, true, extreme) == found);
    }
  }
}

TEST_CASE("best_byte_moves stops at zero") {
  Random random;
  for (const int n : kPlaneSizes) {
    for (const int count : {1, 2, 9}) {
      for (const int highest : {40, 255}) {
        INFO("positions ", n, ", moves ", count);
        constexpr int kCell = 5;
        const int plane = n + 64;
        const Padded<Byte> in(2 * plane, random, 0, highest);
        std::vector<ByteMove> moves;
        for (int i = 0; i < count; ++i) {
          const Byte cost = i == 1 ? 255 : Byte(30 * i);
          moves.push_back({std::int8_t(i % 2), std::int8_t(i - 4), cost});
        }
        Padded<Byte> out(n + 1, 9);
        Doubles expected(n, 0);
        for (int i = 0; i < n; ++i) {
          for (const ByteMove& m : moves) {
            const double score = in[i + m.phase * plane + m.shift * kCell] - m.cost;
            expected[i] = std::max(expected[i], score);
          }
        }
        const int peak = kernels().bytes.best_byte_moves(in.data(), moves.data(), count, plane,
                                                         kCell, n, out.data());
        check_close(out.data(), expected);
        CHECK(peak == *std::max_element(expected.begin(), expected.end()));
        CHECK(out[n] == 9);
      }
    }
  }
}

TEST_CASE("add_bytes, up to the largest differences and weight") {
  Random random;
  const int lanes = 2 * kernels().lanes;
  for (const int count : sizes_around(lanes)) {
    for (const int begin : {0, 1, lanes - 1, lanes + 3}) {
      for (const auto& extreme : {std::pair<Short, Short>{0, 32767}, {255, 32767}, {80, 3001}}) {
        const int zero = extreme.first;
        const int weight = extreme.second;
        INFO("count ", count, ", begin ", begin, ", zero ", zero);
        constexpr int kRows = 3;
        const int stride = round_up(begin + count, lanes) + lanes;
        Padded<Byte> in(kRows * count, random, 0, 255);
        in[0] = 255;
        in[count] = 0;
        Padded<Short> out(kRows * stride, random, -100, 100);
        Doubles expected = out.first(kRows * stride);
        for (int i = 0; i < kRows * count; ++i) {
          expected[i / count * stride + begin + i % count] +=
              std::floor((in[i] - zero) * weight / 256.0 + 0.5);
        }
        kernels().bytes.add_bytes(in.data(), count, kRows, begin, begin + count, zero, weight,
                                  out.data(), stride);
        check_close(out.data(), expected);
      }
    }
  }
}

TEST_CASE("find_shorts_above") {
  Random random;
  for (const int n : sizes_around(2 * kernels().lanes)) {
    for (const Short threshold : {-32768, 0, 30000, 32767}) {
      Padded<Short> in(n, random, -32768, 32767);
      in[n - 1] = 32767;
      in[0] = threshold;
      std::vector<int> expected;
      for (int i = 0; i < n; ++i) {
        if (in[i] > threshold) expected.push_back(i);
      }
      std::vector<int> found(n + 1);
      found.resize(kernels().bytes.find_shorts_above(in.data(), n, threshold, found.data()));
      CHECK(found == expected);
    }
  }
}

}  // namespace
}  // namespace sparselets::test
