#include "banks/input.hpp"

#include <cmath>
#include <numeric>

#include "support/check.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

// A patch is flat if its centred length is below this share of the map's spread. Rounding would
// otherwise show in the third decimal of its score.
constexpr double kFlat = 1e-4;
constexpr int kBandRows = 128;

void check_map(const BankShape& s, const FeatureView& map) {
  require(map.channels == s.channels, "features of shape (", map.rows, ", ", map.cols, ", ",
          map.channels, ") and filters of shape (", s.count, ", ", s.rows, ", ", s.cols, ", ",
          s.channels, ") have different channel counts");
  require(map.rows >= 0 && map.cols >= 0, "a feature map has a negative size");
  // One NaN would spread over its whole Fourier tile.
  for (int y = 0; y < map.rows; ++y) {
    require_finite(map.at(y, 0), std::ptrdiff_t{map.cols} * map.channels, "the features");
  }
}

FeatureView padded_copy(const FeatureView& map, Padding padding, std::vector<float>& copy) {
  const int rows = map.rows + 2 * padding.rows, cols = map.cols + 2 * padding.cols;
  const std::ptrdiff_t channels = map.channels, stride = cols * channels;
  copy.resize(rows * stride);
  for (int y = 0; y < map.rows; ++y) {
    std::copy_n(map.at(y, 0), map.cols * channels,
                copy.data() + (y + padding.rows) * stride + padding.cols * channels);
  }
  return {copy.data(), rows, cols, map.channels, stride};
}

// Takes each channel's mean away, which keeps rounding small. Returns a cell's mean squared length.
double centre(const FeatureView& map, float* cells) {
  const std::ptrdiff_t run = map.row_stride;
  const double area = double(map.rows) * map.cols;
  std::vector<double> sums(run), means(map.channels);
  for (int y = 0; y < map.rows; ++y) {
    for (std::ptrdiff_t i = 0; i < run; ++i) sums[i] += cells[y * run + i];
  }
  for (std::ptrdiff_t i = 0; i < run; ++i) means[i % map.channels] += sums[i] / area;
  std::vector<float> row(run);
  for (std::ptrdiff_t i = 0; i < run; ++i) row[i] = float(means[i % map.channels]);
  std::fill(sums.begin(), sums.end(), 0.0);
  for (int y = 0; y < map.rows; ++y) {
    for (std::ptrdiff_t i = 0; i < run; ++i) {
      const double value = cells[y * run + i] -= row[i];
      sums[i] += value * value;
    }
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0) / area;
}

// For some rows of responses, by running sums down and then along the map.
void measure_patches(const BankShape& s, const FeatureView& map, const Rect& band, double flat,
                     float* scales) {
  const std::ptrdiff_t channels = s.channels, run = map.cols * channels;
  const double share = 1.0 / (s.rows * s.cols);
  std::vector<double> sums(run), squares(run), energies(band.cols());
  const auto add_row = [&](int y, double sign) {
    const float* row = map.at(y, 0);
    for (std::ptrdiff_t i = 0; i < run; ++i) {
      sums[i] += sign * row[i];
      squares[i] += sign * row[i] * row[i];
    }
  };
  for (int y = band.y0; y < band.y0 + s.rows - 1; ++y) add_row(y, 1);
  for (int y = band.y0; y < band.y1; ++y) {
    add_row(y + s.rows - 1, 1);
    std::fill(energies.begin(), energies.end(), 0.0);
    for (std::ptrdiff_t c = 0; c < channels; ++c) {
      double sum = 0, square = 0;
      for (int x = 0; x < s.cols - 1; ++x) {
        sum += sums[x * channels + c];
        square += squares[x * channels + c];
      }
      for (int x = 0; x < band.cols(); ++x) {
        const std::ptrdiff_t first = x * channels + c, last = first + (s.cols - 1) * channels;
        const double total = sum + sums[last];
        energies[x] += square + squares[last] - total * total * share;
        sum += sums[last] - sums[first];
        square += squares[last] - squares[first];
      }
    }
    float* out = scales + std::ptrdiff_t{y} * band.cols();
    for (int x = 0; x < band.cols(); ++x) {
      const float energy = float(energies[x]);
      out[x] = float(energy > float(flat)) / std::sqrt(std::abs(energy) + 1e-37f);
    }
    add_row(y, -1);
  }
}

std::vector<float> patch_scales(const BankShape& s, const FeatureView& map, const Rect& responses,
                                double cell_energy) {
  std::vector<float> scales(responses.area());
  const double flat = std::max(kFlat * kFlat * cell_energy, 1e-32);
  const auto bands = responses.split(std::max(kBandRows, 2 * s.rows), responses.cols());
  parallel_for(bands.size(),
               [&](std::size_t i) { measure_patches(s, map, bands[i], flat, scales.data()); });
  return scales;
}

}  // namespace

Rect response_size(const BankShape& s, const FeatureView& map, Padding padding) {
  require(std::min(padding.rows, padding.cols) >= 0 &&
              std::max(padding.rows, padding.cols) <= kMaxFilterSide,
          "padding is from 0 to ", kMaxFilterSide, " cells, got (", padding.rows, ", ",
          padding.cols, ")");
  return {0, 0, std::max(map.rows + 2 * padding.rows - s.rows + 1, 0),
          std::max(map.cols + 2 * padding.cols - s.cols + 1, 0)};
}

BankInput::BankInput(const BankShape& shape, const std::vector<FeatureView>& maps,
                     const BankOptions& options)
    : maps_(maps), copies_(maps.size()), scales_(options.normalize ? maps.size() : 0) {
  for (const FeatureView& map : maps) {
    responses_.push_back(response_size(shape, map, options.padding));
  }
  const bool copied = options.normalize || options.padding.rows || options.padding.cols;
  parallel_for(maps.size(), [&](std::size_t i) {
    check_map(shape, maps[i]);
    if (!copied || responses_[i].empty()) return;
    maps_[i] = padded_copy(maps[i], options.padding, copies_[i]);
    if (!options.normalize) return;
    const double energy = centre(maps_[i], copies_[i].data());
    scales_[i] = patch_scales(shape, maps_[i], responses_[i], energy);
  });
}

}  // namespace sparselets::detail
