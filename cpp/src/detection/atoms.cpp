#include "detection/atoms.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

#include "support/rect.hpp"
#include "support/table.hpp"

namespace sparselets::detail {
namespace {

constexpr int kMaxAtomSide = 16;

// Sums have this many bits below their bytes. They wrap round at twice a byte's range.
constexpr int kMostShift = 7;

// Two weights whose products with any bytes add up within 16 bits, even after rounding.
constexpr double kLargestPair = 127;

Table<float> finite_table(const Arrays& arrays, const std::string& name,
                          const std::vector<std::int64_t>& shape) {
  const Table<float> table(arrays, name, shape);
  std::ptrdiff_t size = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) size *= table.size(int(axis));
  require_finite(table.data(), size, "the model's '" + name + "'");
  return table;
}

}  // namespace

void ByteMatrix::add_row(const float* weights, double gain, double offset) {
  const auto weight = [&](int i) { return i < inputs_ ? gain * weights[i] : 0.0; };
  double largest = 0;
  for (int i = 0; i < inputs_; i += 2) {
    largest = std::max(largest, std::abs(weight(i)) + std::abs(weight(i + 1)));
  }
  int shift = kMostShift;
  while (shift > 0 && largest * (1 << shift) > kLargestPair) --shift;
  const double scale = std::min<double>(1 << shift, kLargestPair / std::max(largest, 1e-9));

  const int row = rows_++;
  scales_.resize(round_up(rows_, kByteRows));
  weights_.resize(scales_.size() * pairs());
  std::int32_t* to = &weights_[std::size_t(row - row % kByteRows) * pairs() + row % kByteRows];
  auto start = std::int64_t(std::floor((std::clamp(offset, -1e6, 1e6) + 0.5) * (1 << shift)));
  for (int i = 0; i < inputs_; i += 2, to += kByteRows) {
    const auto first = std::int8_t(std::nearbyint(weight(i) * scale));
    const auto second = std::int8_t(std::nearbyint(weight(i + 1) * scale));
    const std::int8_t twice[] = {first, second, first, second};
    std::memcpy(to, twice, sizeof twice);
    start -= 128 * (first + second);
  }
  scales_[row] = {Short(std::uint16_t(start)), Short(shift)};
}

ByteProduct ByteMatrix::product(int first, int count) const {
  ensure(first % kByteRows == 0 && first + count <= rows_, "a product takes whole groups of rows");
  ByteProduct product{};
  product.weights = weights_.data() + std::size_t(first) * pairs();
  product.scales = scales_.data() + first;
  product.rows = count;
  product.pairs = pairs();
  return product;
}

double CodedBlock::variance(int first) const {
  const auto from = activations.begin() + std::min<std::size_t>(first, activations.size());
  return std::inner_product(from, activations.end(), from, 0.0);
}

NestedAtoms::NestedAtoms(const Arrays& arrays, const std::string& prefix) {
  const Table<float> atoms = finite_table(arrays, prefix + "atoms", {-1, -1, -1, -1});
  count = atoms.size(0);
  rows = atoms.size(1);
  cols = atoms.size(2);
  channels = atoms.size(3);
  require(std::min({count, rows, cols, channels}) > 0 && count <= kMaxAtoms &&
              std::max(rows, cols) <= kMaxAtomSide && channels <= kCellChannels &&
              channels % 2 == 0,
          "the model's array '", prefix, "atoms' has the wrong shape");
  const int cells = rows * cols;
  const int size = cells * kCellChannels;
  const auto axes = finite_table(arrays, prefix + "projection", {channels, kCellChannels});
  const auto mean = finite_table(arrays, prefix + "mean", {kCellChannels});
  const auto covariances =
      finite_table(arrays, prefix + "covariances", {count, rows, cols, kCellChannels});

  for (int i = 0; i < size; ++i) mean_.push_back(mean[i % kCellChannels]);
  covariances_.resize(std::size_t(size) * count);
  for (int k = 0; k < count; ++k) {
    for (int i = 0; i < size; ++i) covariances_[std::size_t(i) * count + k] = covariances.row(k)[i];
  }
  for (int c = 0; c < channels; ++c) {
    const float* axis = axes.row(c);
    for (int i = 0; i < kCellChannels; ++i) projection.push_back(kChannelDeviation * axis[i]);
    const double centre = std::inner_product(axis, axis + kCellChannels, mean.data(), 0.0);
    projection.push_back(float(128.5 - kChannelDeviation * centre));
  }
  correlation = ByteMatrix(cells * channels);
  for (int k = 0; k < count; ++k) {
    correlation.add_row(atoms.row(k), kAtomDeviation / kChannelDeviation, 0);
  }
}

std::vector<CodedBlock> NestedAtoms::encode(const float* weights, std::ptrdiff_t row_stride,
                                            int filter_rows, int filter_cols,
                                            const FeatureSpec& spec) const {
  std::vector<CodedBlock> blocks;
  for (const Rect& piece : Rect{0, 0, filter_rows, filter_cols}.split(rows, cols)) {
    CodedBlock block{piece.y0, piece.x0, 0, 0, std::vector<float>(count)};
    float* activations = block.activations.data();
    for (int y = 0; y < piece.rows(); ++y) {
      const float* row = weights + (piece.y0 + y) * row_stride + piece.x0 * kCellChannels;
      for (int i = 0; i < piece.cols() * kCellChannels; ++i) {
        const std::size_t at = y * cols * kCellChannels + i;
        const float weight = row[i];
        block.mean += weight * mean_[at];
        block.on_padding += weight * spec.padding[i % kCellChannels];
        const float* covariances = &covariances_[at * count];
        for (int k = 0; k < count; ++k) activations[k] += weight * covariances[k];
      }
    }
    blocks.push_back(std::move(block));
  }
  return blocks;
}

}  // namespace sparselets::detail
