#include "scenes/network.hpp"

#include <algorithm>
#include <cmath>

#include "features/resize.hpp"
#include "scenes/bicubic.hpp"
#include "support/check.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

constexpr int kLargestSize = 2048;

ImageView turned_anticlockwise(const ImageView& image, std::vector<std::uint8_t>& memory) {
  memory.resize(std::size_t{3} * image.rows * image.cols);
  std::uint8_t* out = memory.data();
  for (int x = image.cols - 1; x >= 0; --x) {
    for (int y = 0; y < image.rows; ++y) {
      const std::uint8_t* pixel = image.data + y * image.row_stride + 3 * x;
      for (int colour = 0; colour < 3; ++colour) *out++ = pixel[colour];
    }
  }
  return {memory.data(), image.cols, image.rows, std::ptrdiff_t{3} * image.rows};
}

void write_moments(const FeatureView& map, float* means, float* deviations) {
  std::vector<double> sums(map.channels), squares(map.channels);
  for (int y = 0; y < map.rows; ++y) {
    for (int x = 0; x < map.cols; ++x) {
      const float* cell = map.at(y, x);
      for (int c = 0; c < map.channels; ++c) {
        sums[c] += cell[c];
        squares[c] += double(cell[c]) * cell[c];
      }
    }
  }
  const double count = double(map.rows) * map.cols;
  for (int c = 0; c < map.channels; ++c) {
    const double mean = sums[c] / count;
    means[c] = float(mean);
    deviations[c] = float(std::sqrt(std::max(squares[c] / count - mean * mean, 0.0)));
  }
  require_finite(means, map.channels, "the network's maps");
}

}  // namespace

NetworkDescriber::NetworkDescriber(std::shared_ptr<const FeatureKind> kind, int size, int views)
    : kind_(std::move(kind)), size_(size), views_(views) {
  require(bool(kind_), "the classifier was given no kind of features");
  spec_ = kind_->spec();
  require(spec_.channels >= 1 && spec_.stride >= 1 && spec_.stride <= kLargestSize,
          "the features' channel count or stride is out of range");
  check_image_size(size, std::min(spec_.window, kLargestSize));
  require(views == 1 || views == 2, "a network sees 1 or 2 views of a scene, got ", views);
}

FeatureMaps NetworkDescriber::checked_map(const ImageView& pixels) const {
  FeatureMaps made = kind_->map(pixels);
  require(made.levels.size() == 1 && made.levels[0].rows * spec_.stride == pixels.rows &&
              made.levels[0].cols * spec_.stride == pixels.cols &&
              made.levels[0].channels == spec_.channels,
          "the network's map of ", pixels.rows, " x ", pixels.cols, " pixels has the wrong shape");
  return made;
}

FeatureMaps NetworkDescriber::maps(const ImageView& image) const {
  check_image(image);
  const auto [rows, cols] = size_of_equal_area(image.rows, image.cols, size_, spec_.stride);
  std::vector<std::uint8_t> converted, resized, turned;
  const ImageView upright = resize_bicubic(as_rgb(image, converted), rows, cols, resized);
  const auto made = std::make_shared<std::vector<FeatureMaps>>(views_);
  parallel_for(views_, [&](std::size_t view) {
    (*made)[view] = checked_map(view == 0 ? upright : turned_anticlockwise(upright, turned));
  });
  FeatureMaps all{{}, {}, made};
  for (const FeatureMaps& view : *made) all.levels.push_back(view.levels[0]);
  return all;
}

void NetworkDescriber::describe_views(const ImageView& image, float* out) const {
  const FeatureMaps all = maps(image);
  for (const FeatureView& map : all.levels) {
    write_moments(map, out, out + spec_.channels);
    out += length();
  }
}

void NetworkDescriber::describe(const ImageView& image, float* out) const {
  std::vector<float> each(views_ * length());
  describe_views(image, each.data());
  std::fill_n(out, length(), 0.0f);
  for (int view = 0; view < views_; ++view) {
    for (std::int64_t i = 0; i < length(); ++i) out[i] += each[view * length() + i] / views_;
  }
}

}  // namespace sparselets::detail
