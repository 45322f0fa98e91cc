// A kind of features, built in or from outside, as the rest of the core knows it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sparselets/feature_kind.hpp"

namespace sparselets::detail {

class Pyramid;
struct PyramidSpec;

// What a cell holds.
struct CellSpec {
  std::vector<float> padding;   // the cell that lies beyond a map's edges
  std::vector<float> spans;     // by channel: no two values differ by more; may be infinite
  std::vector<float> ceilings;  // by channel, if features may be scanned in 16 bits; else empty
  bool fits_bytes = false;      // whether it is laid out as HOG's, which the byte kernels need

  int channels() const { return int(padding.size()); }
};

class Features {
 public:
  Features(std::string identity, CellSpec contents)
      : id(std::move(identity)), cell(std::move(contents)) {}
  virtual ~Features() = default;

  // For each channel of a flipped map, the original's that it is read from. Empty if unknown.
  virtual std::vector<int> flipped_channels(bool across, bool down) const = 0;

  // Whether level l - levels_per_octave has exactly twice the resolution of level l, as parts need.
  virtual bool has_octaves() const { return false; }

  // Whether a pyramid has only a few small maps, so that scans are planned for each image.
  virtual bool has_few_levels() const { return false; }

  // Throws if these features have no such pyramid.
  virtual void check(const PyramidSpec& spec) const = 0;

  // The side of the finest level's cells, in pixels of the enlarged image.
  virtual double finest_cell(const PyramidSpec& spec) const = 0;

  // Use make_pyramid, which checks its arguments.
  virtual std::unique_ptr<Pyramid> pyramid(const ImageView& image, const PyramidSpec& spec,
                                           double zoom) const = 0;

  const std::string id;  // equal for kinds that give equal maps
  const CellSpec cell;
};

using FeaturesPtr = std::shared_ptr<const Features>;

// "HOG", "COLOUR_HOG" or "DLIB_HOG". Null for any other name.
FeaturesPtr built_in_features(const std::string& name);

// The kinds that a saved model lists.
std::vector<FeaturesPtr> read_features(const Arrays& arrays);

}  // namespace sparselets::detail
