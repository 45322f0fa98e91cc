// What the users of a kind of features must know about them.
#pragma once

#include <vector>

namespace sparselets::detail {

inline constexpr int kTextureChannel = 27, kTruncationChannel = 31;  // of HOG

// The numbers are those of saved models.
enum class FeatureKind {
  kHog = 0,        // voc-release4's
  kColourHog = 1,  // the same with a cell's colour in place of the four texture channels
  kDlibHog = 2,    // dlib's, on its own pyramid
};

struct FeatureSpec {
  std::vector<float> ceilings;  // by channel; no feature is negative
  std::vector<float> padding;   // the cell that lies beyond a map's edges

  int channels() const { return int(ceilings.size()); }
};

const FeatureSpec& feature_spec(FeatureKind kind);

// The ceilings of a scene's features: HOG, followed by colour if there are more channels.
std::vector<float> scene_ceilings(int channels);

// For each channel of a flipped map, the channel of the original that it is read from.
std::vector<int> flipped_channels(FeatureKind kind, int channels, bool across, bool down);

}  // namespace sparselets::detail
