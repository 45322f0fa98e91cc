// Features and descriptors for scene classification.
#pragma once

#include <vector>

#include "sparselets/bank.hpp"
#include "sparselets/features.hpp"

namespace sparselets {

// HOG without its truncation channel, then the mean and spread of a cell's CIELAB colour.
inline constexpr int kSceneChannels = 36;

struct SceneLayout {
  std::vector<double> scales;     // of the levels, at most 1
  int views = 1;                  // 1; 2 adds the mirror image; 8 adds every turn of both
  int channels = kSceneChannels;  // or kHogChannels for plain HOG
};

// One map for each level and view, by level. Cells are 8 pixels.
FeatureMaps scene_features(const ImageView& image, const SceneLayout& layout);

// Each filter's best response over the views, as (levels, filters, grid, grid). A sparselet bank
// works in 16 bits here, which rounds its responses by about 1% of their spread.
void describe_scene(const Bank& bank, const ImageView& image, const SceneLayout& layout, int grid,
                    float* out);

}  // namespace sparselets
