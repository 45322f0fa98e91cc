// From a picture of any size to a classifier's part descriptor.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "sparselets/scene.hpp"

namespace sparselets::detail {

inline constexpr std::array<double, 4> kSceneScales = {1.0, 184.0 / 256, 0.5, 88.0 / 256};

class Describer {
 public:
  // Pictures are resized to the area of a square with the side `size`.
  Describer(int size, int views, int grid, int channels);

  // Values for each filter and level: the whole picture, then any cells of the grid.
  int regions() const { return grid_ > 1 ? 1 + grid_ * grid_ : 1; }

  // The length of a descriptor. Throws if the bank is for other features.
  std::int64_t length(const Bank& bank) const;

  // The rows and columns at which a picture is seen.
  std::array<int, 2> working_size(int rows, int cols) const;

  // One map for each level and view, by level.
  FeatureMaps maps(const ImageView& image) const;

  // Writes the best responses as (levels, regions, filters); NaN where the filters do not fit.
  void describe(const Bank& bank, const ImageView& image, float* out) const;

 private:
  ImageView resized(const ImageView& image, std::vector<std::uint8_t>& memory) const;

  int size_;
  int grid_;
  SceneLayout layout_;
};

}  // namespace sparselets::detail
