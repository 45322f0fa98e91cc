// HOG features, equal to those of voc-release4.
#pragma once

#include <memory>
#include <vector>

#include "sparselets/views.hpp"

namespace sparselets {

inline constexpr int kHogChannels = 32;

// Feature maps and the memory behind them.
struct FeatureMaps {
  std::vector<FeatureView> levels;
  std::vector<double> scales;  // of each level, relative to the image at the full cell size
  std::shared_ptr<void> memory;
};

// One level.
FeatureMaps hog(const ImageView& image, int cell_size = 8);

// The first octave uses cells of half the size, which must therefore be even.
FeatureMaps hog_pyramid(const ImageView& image, int cell_size = 8, int levels_per_octave = 10);

}  // namespace sparselets
