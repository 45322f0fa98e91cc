// The score of a match: the template is laid on the image's own pixels, and correlated with them.
#pragma once

#include "matching/pattern.hpp"

namespace sparselets::detail::matching {

class Scorer {
 public:
  // For copies of about this scale.
  Scorer(const Pattern& pattern, double scale);

  // 0 if the image is flat there, or if too much of the shape lies outside it. `whole` resizes the
  // image by 1.
  double score(const ImageView& image, const Resize& whole, const Shape& shape,
               const Pose& pose) const;

 private:
  // Writes how much each pixel of a row counts. `map` takes the points of `line` to the template.
  void weigh(const Points& line, int count, const Affine& map, float* weights) const;

  Plane coverage_;
  float fullest_;  // coverage
  bool solid_;     // whether every pixel within `limit_` counts fully
  Point limit_;    // of the pixels that count, either way from the template's centre
  std::vector<Plane> channels_;
};

}  // namespace sparselets::detail::matching
