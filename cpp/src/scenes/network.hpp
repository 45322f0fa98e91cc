// Describes a picture by the mean and the standard deviation of each channel of a network's map.
#pragma once

#include <memory>
#include <vector>

#include "scenes/describer.hpp"
#include "sparselets/feature_kind.hpp"

namespace sparselets::detail {

class NetworkDescriber final : public Describer {
 public:
  // Pictures are resized to the area of a square with the side `size`. With two views, the second
  // is the picture turned a quarter anticlockwise.
  NetworkDescriber(std::shared_ptr<const FeatureKind> kind, int size, int views);

  int views() const { return views_; }
  std::int64_t length() const override { return std::int64_t{2} * spec_.channels; }

  // One map for each view.
  FeatureMaps maps(const ImageView& image) const;

  // Writes a descriptor for each view: the channels' means, then their deviations.
  void describe_views(const ImageView& image, float* out) const;

  // The mean of the views' descriptors.
  void describe(const ImageView& image, float* out) const override;

 private:
  FeatureMaps checked_map(const ImageView& pixels) const;

  std::shared_ptr<const FeatureKind> kind_;
  FeatureSpec spec_;
  int size_;
  int views_;
};

}  // namespace sparselets::detail
