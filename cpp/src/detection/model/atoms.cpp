#include "detection/model/atoms.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

#include "support/rect.hpp"
#include "support/table.hpp"

namespace sparselets::detail {
namespace {

constexpr int kMaxAtomSide = 16;
constexpr float kAtomGain = kAtomDeviation / kChannelDeviation;

// Sums have this many bits below their bytes. They wrap round at twice a byte's range.
constexpr int kMostShift = 7;

// Two weights whose products with any bytes add up within 16 bits, even after rounding.
constexpr double kLargestPair = 127;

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
  std::int64_t odd_start = 0;
  for (int i = 0; i < inputs_; i += 2, to += kByteRows) {
    const auto first = std::int8_t(std::nearbyint(weight(i) * scale));
    const auto second = std::int8_t(std::nearbyint(weight(i + 1) * scale));
    const std::int8_t twice[] = {first, second, first, second};
    std::memcpy(to, twice, sizeof twice);
    (i / 2 < pairs() - odd_pairs_ ? start : odd_start) -= 128 * (first + second);
  }
  scales_[row] = {Short(std::uint16_t(start)), Short(std::uint16_t(odd_start)), Short(shift)};
}

ByteProduct ByteMatrix::product(int first, int count) const {
  ensure(first % kByteRows == 0 && first + count <= rows_, "a product takes whole groups of rows");
  ByteProduct product{};
  product.weights = weights_.data() + std::size_t(first) * pairs();
  product.scales = scales_.data() + first;
  product.rows = count;
  product.pairs = pairs();
  product.odd_pairs = odd_pairs_;
  return product;
}

double CodedBlock::variance(int first) const {
  const auto from = activations.begin() + std::min<std::size_t>(first, activations.size());
  return std::inner_product(from, activations.end(), from, 0.0);
}

NestedAtoms::NestedAtoms(const Arrays& arrays, const std::string& prefix) {
  const Table<float> atoms(arrays, prefix + "atoms", {-1, -1, -1, -1});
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
  const Table<float> axes(arrays, prefix + "projection", {channels, kCellChannels});
  const Table<float> mean(arrays, prefix + "mean", {kCellChannels});
  const Table<float> covariances(arrays, prefix + "covariances",
                                 {count, rows, cols, kCellChannels});
  const Table<float> signs(arrays, prefix + "signs", {count});

  for (int k = 0; k < count; k += 2) {
    odd_pairs.push_back(signs[k] < 0 && signs[std::min(k + 1, count - 1)] < 0);
  }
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
  add_families(atoms.data());
}

// -1 for each channel that a mirror image negates, as the atoms' own symmetry shows.
std::vector<int> NestedAtoms::channel_signs(const float* atoms) const {
  std::vector<double> sums(channels);
  for (int line = 0; line < count * rows; ++line, atoms += cols * channels) {
    const int sign = odd_pairs[line / rows / 2] ? -1 : 1;
    for (int i = 0; i < cols * channels; ++i) {
      const int c = i % channels;
      sums[c] += sign * atoms[i] * atoms[(cols - 1 - i / channels) * channels + c];
    }
  }
  std::vector<int> signs;
  for (const double sum : sums) signs.push_back(sum < 0 ? -1 : 1);
  return signs;
}

// A folded byte is the mean of a column's and its opposite's, the latter with its sign. Rounding up
// adds a quarter on average, and negating by XOR takes away a half.
void NestedAtoms::add_folded(const float* atom, const std::vector<int>& signs,
                             AtomFamily& family) const {
  std::vector<float> weights;
  double excess = 0;
  for (int y = 0; y < rows; ++y, atom += cols * channels) {
    for (int x = 0, opposite = cols - 1; x <= opposite; ++x, --opposite) {
      for (int c = 0; c < channels; ++c) {
        const float sum = atom[x * channels + c] + signs[c] * atom[opposite * channels + c];
        weights.push_back(x == opposite ? sum / 2 : sum);
        if (x < opposite) excess += 0.25 * signs[c] * sum;
      }
    }
  }
  family.correlation.add_row(weights.data(), kAtomGain, -kAtomGain * excess);
}

void NestedAtoms::add_families(const float* atoms) {
  families.resize(std::count(odd_pairs.begin(), odd_pairs.end(), true) ? 2 : 1);
  slots.resize(odd_pairs.size());
  std::vector<int> signs = channel_signs(atoms);
  for (int odd = 0; odd < int(families.size()); ++odd) {
    AtomFamily& family = families[odd];
    family.correlation = ByteMatrix(rows * read_cols() * channels);
    for (int k = 0; k < count; ++k) {
      if (odd_pairs[k / 2] != bool(odd)) continue;
      slots[k / 2] = int(family.atoms.size() / 2 * families.size()) + odd;
      family.atoms.push_back(k);
      const float* atom = atoms + std::size_t(k) * rows * cols * channels;
      if (folded()) {
        add_folded(atom, signs, family);
      } else {
        family.correlation.add_row(atom, kAtomGain, 0);
      }
    }
    for (int c = 0; c < channels; c += 2) {
      family.flips.push_back(Short((signs[c] < 0 ? 0x00ff : 0) | (signs[c + 1] < 0 ? 0xff00 : 0)));
    }
    for (int& sign : signs) sign = -sign;
  }
}

std::vector<CodedBlock> NestedAtoms::encode(const float* weights, std::ptrdiff_t row_stride,
                                            int filter_rows, int filter_cols,
                                            const CellSpec& spec) const {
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
