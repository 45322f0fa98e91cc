#include "scenes/parts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "features/resize.hpp"
#include "scenes/bicubic.hpp"
#include "support/check.hpp"

namespace sparselets::detail {
namespace {

constexpr int kLargestSize = 2048;
constexpr double kSizeSlack = 0.02;  // so slight a change is not worth the blur

bool is_near(int side, int target) { return std::abs(side - target) <= kSizeSlack * target; }

float or_missing(float best) {
  return std::isfinite(best) ? best : std::numeric_limits<float>::quiet_NaN();
}

}  // namespace

PartLayout::PartLayout(int size, int views, int grid, int channels)
    : size_(size),
      grid_(grid),
      layout_{{kSceneScales.begin(), kSceneScales.end()}, views, channels} {
  check_image_size(size, kLargestSize);
  require(grid >= 1 && grid <= 4, "grid must be from 1 to 4, got ", grid);
  check_layout(layout_);
}

std::int64_t PartLayout::length(const Bank& bank) const {
  require(bank.shape().channels == layout_.channels,
          "the classifier's layout and bank have different channel counts");
  return std::int64_t(kSceneScales.size()) * regions() * bank.shape().count;
}

std::array<int, 2> PartLayout::working_size(int rows, int cols) const {
  const auto [new_rows, new_cols] = size_of_equal_area(rows, cols, size_);
  if (is_near(rows, new_rows) && is_near(cols, new_cols)) return {rows, cols};
  return {new_rows, new_cols};
}

ImageView PartLayout::resized(const ImageView& image, std::vector<std::uint8_t>& memory) const {
  check_image(image);
  const auto [rows, cols] = working_size(image.rows, image.cols);
  if (rows == image.rows && cols == image.cols) return image;
  std::vector<std::uint8_t> converted;
  return resize_bicubic(as_rgb(image, converted), rows, cols, memory);
}

FeatureMaps PartLayout::maps(const ImageView& image) const {
  std::vector<std::uint8_t> pixels;
  return scene_features(resized(image, pixels), layout_);
}

void PartLayout::describe(const Bank& bank, const ImageView& image, float* out) const {
  const std::ptrdiff_t filters = bank.shape().count;
  const int cells = grid_ * grid_;
  std::vector<std::uint8_t> pixels;
  std::vector<float> pooled(length(bank) / regions() * cells);
  describe_scene(bank, resized(image, pixels), layout_, grid_, pooled.data());
  const float* best = pooled.data();
  for (std::size_t level = 0; level < kSceneScales.size(); ++level) {
    for (std::ptrdiff_t filter = 0; filter < filters; ++filter) {
      out[filter] = or_missing(*std::max_element(best, best + cells));
      for (int region = 1; region < regions(); ++region) {
        out[region * filters + filter] = or_missing(best[region - 1]);
      }
      best += cells;
    }
    out += regions() * filters;
  }
}

}  // namespace sparselets::detail
