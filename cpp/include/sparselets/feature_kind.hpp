// Features that are computed outside the library, such as a network's. See docs/features.md.
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "sparselets/arrays.hpp"
#include "sparselets/features.hpp"

namespace sparselets {

// What a kind's cells hold, and where they lie. Lengths are in pixels of the picture given to it.
struct FeatureSpec {
  int channels = 0;
  float low = -std::numeric_limits<float>::infinity();  // no feature lies outside these
  float high = std::numeric_limits<float>::infinity();
  std::vector<float> padding = {};  // the cell beyond a map's edges; empty for zeros
  std::vector<int> mirror = {};     // if there is one: for each channel, that of the mirror image

  // Cell (y, x) starts at the row origin + y * stride and the column origin + x * stride.
  int stride = 0;
  double origin = 0;

  // A picture with a side longer than `window` is given in overlapping windows. The cells within
  // `context` of a cut are not used. Cuts lie at multiples of `alignment` and of the stride.
  int window = 1024, context = 0, alignment = 1;

  // The maps that one picture gives, each with cells twice as wide as the one before. A pyramid of
  // one level an octave then ends with the maps of its first level that fits in a window.
  int octaves = 1;
};

class FeatureKind {
 public:
  virtual ~FeatureKind() = default;

  virtual FeatureSpec spec() const = 0;

  // From RGB pixels, a level for each octave. The first has ceil(rows / stride) rows and likewise
  // columns. Their scales are not read. This may be called from several threads at once.
  virtual FeatureMaps map(const ImageView& pixels) const = 0;
};

// Makes a kind from the arrays that it saved in a model.
using FeatureLoader = std::function<std::shared_ptr<const FeatureKind>(const Arrays&)>;

// Lets models on features of this name be loaded. It replaces an earlier loader.
void register_feature_kind(const std::string& name, FeatureLoader loader);

// Throws std::invalid_argument if the name is not registered.
std::shared_ptr<const FeatureKind> load_feature_kind(const std::string& name, const Arrays& arrays);

}  // namespace sparselets
