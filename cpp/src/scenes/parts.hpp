// Describes a picture by the best responses of part detectors to its HOG and colour.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "scenes/describer.hpp"
#include "sparselets/scene.hpp"

namespace sparselets::detail {

inline constexpr std::array<double, 4> kSceneScales = {1.0, 184.0 / 256, 0.5, 88.0 / 256};

// Throws if scene_features cannot make these maps.
void check_layout(const SceneLayout& layout);

// The maps that parts scan, and the regions in which their responses are pooled.
class PartLayout {
 public:
  // Pictures are resized to the area of a square with the side `size`.
  PartLayout(int size, int views, int grid, int channels);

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

class PartDescriber final : public Describer {
 public:
  PartDescriber(const PartLayout& layout, const Bank& bank) : layout_(layout), bank_(bank) {}

  std::int64_t length() const override { return layout_.length(bank_); }
  void describe(const ImageView& image, float* out) const override {
    layout_.describe(bank_, image, out);
  }

 private:
  PartLayout layout_;
  Bank bank_;
};

}  // namespace sparselets::detail
