#include "features/spec.hpp"

#include <numeric>

#include "kernels/kernels.hpp"
#include "sparselets/features.hpp"

namespace sparselets::detail {

std::vector<float> scene_ceilings(int channels) {
  std::vector<float> ceilings(channels, 1.0f);
  std::fill_n(ceilings.begin(), kTruncationChannel, 0.85f);
  std::fill_n(ceilings.begin(), kTextureChannel, 0.4f);
  return ceilings;
}

// Every kind keeps to HOG's ranges.
const FeatureSpec& feature_spec(FeatureKind) {
  static const FeatureSpec hog = [] {
    FeatureSpec spec{scene_ceilings(kHogChannels), std::vector<float>(kHogChannels)};
    spec.padding[kTruncationChannel] = 1;
    return spec;
  }();
  return hog;
}

std::vector<int> flipped_channels(FeatureKind kind, int channels, bool across, bool down) {
  std::vector<int> source(channels);
  std::iota(source.begin(), source.end(), 0);
  for (int bin = 0; bin < kBins; ++bin) {
    const int mirrored = across ? (27 - bin) % kBins : bin;
    source[bin] = down ? (kBins - mirrored) % kBins : mirrored;
  }
  for (int bin = 0; bin < kBins / 2; ++bin) source[kBins + bin] = kBins + source[bin] % (kBins / 2);
  for (int corner = 0; corner < 4 && kind != FeatureKind::kColourHog; ++corner) {
    source[kTextureChannel + corner] = kTextureChannel + (corner ^ (2 * across + down));
  }
  return source;
}

}  // namespace sparselets::detail
