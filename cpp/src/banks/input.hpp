// The maps of one call: checked, padded, and made ready for normalised responses.
#pragma once

#include <vector>

#include "banks/scanner.hpp"

namespace sparselets::detail {

// The positions at which filters fit in a padded map.
Rect response_size(const BankShape& shape, const FeatureView& map, Padding padding);

struct MapPlace {
  int map, row, col;
};

class BankInput {
 public:
  BankInput(const BankShape& shape, const std::vector<FeatureView>& maps,
            const BankOptions& options);

  const std::vector<FeatureView>& maps() const { return maps_; }
  const std::vector<Rect>& responses() const { return responses_; }
  bool normalized() const { return !scales_.empty(); }

  PatchView patch(MapPlace p) const {
    return {maps_[p.map].at(p.row, p.col), maps_[p.map].row_stride};
  }

  // If normalised: for this position and the rest of its row, one over the length of the centred
  // patch, or 0 where that is flat.
  const float* scales(MapPlace p) const { return scales_[p.map].data() + index(p); }

  // The response that the caller gets for a filter's product with a patch.
  float score(float product, MapPlace p) const {
    return normalized() ? std::clamp(product * *scales(p), -1.0f, 1.0f) : product;
  }

  // Of a position among its map's responses.
  std::ptrdiff_t index(MapPlace p) const {
    return std::ptrdiff_t{p.row} * responses_[p.map].cols() + p.col;
  }

 private:
  std::vector<FeatureView> maps_;
  std::vector<Rect> responses_;
  std::vector<std::vector<float>> copies_, scales_;
};

}  // namespace sparselets::detail
