// What a template shows, sharp and as the levels of a pyramid would blur it.
#pragma once

#include <vector>

#include "matching/pixels.hpp"
#include "matching/shape.hpp"

namespace sparselets::detail::matching {

// Planes hold the template less its mean, and 0 outside its shape.
struct Pattern {
  // Without `colour`, the template is turned grey.
  Pattern(const ImageView& image, const Shape& shape, bool colour);

  Plane mask;
  double area;                  // of the shape
  std::vector<Plane> channels;  // which are scored: grey, or red, green and blue
  Mix mix = kLuma;              // the one mix of colours in which copies are looked for
  Plane mixed;
  double variance = 0;  // of `mixed`
  double share = 1;     // of the channels' variance that `mixed` holds

  bool flat() const { return variance <= kFlat; }
};

// The blur that leaves a template as it is, but extends its values one pixel past its shape.
inline constexpr double kSharp = 0.25;

// The mean of the shape's own pixels under a blur, given the mask under the same blur.
Plane blurred_within(const Plane& values, const Plane& coverage, double deviation);

// Points of a template, each with its blurred value and its weight in a correlation.
struct Cells {
  Points points;
  std::vector<float> values, weights;

  void add(Point point, float value, float weight);
  int size() const { return points.size(); }
  PairSums sums_with(const std::vector<float>& others) const;
  double variance() const;
  Point centroid() const;
  double radius(Point around) const;
};

// A disc of a template.
struct Region {
  Point centre;
  double radius = HUGE_VAL;
};

// Blur mixes the unknown background into the rim of a shape, so cells there weigh little.
class Blurred {
 public:
  // Lengths are in the template's pixels. `pixel` is the side of one of the image's.
  Blurred(const Pattern& pattern, double deviation, double pixel);

  const Plane& values() const { return values_; }

  // The centre of the template's first pixel.
  Point origin() const { return {bounds_.x1 + 0.5, bounds_.y1 + 0.5}; }

  // The cells of a grid that carry weight. `grid` takes whole numbers to the template's places.
  Cells cells(const Affine& grid, const Region& region = {}) const;

  // The lowest correlation of these cells with a copy of the template on a dark or light ground,
  // which is seen as the mean of its values at the points moved by each of `errors`.
  double self_score(const Cells& cells, const std::vector<Affine>& errors) const;

  // The share of the template's variance that these cells keep.
  double share(const Cells& cells) const;

 private:
  Plane values_, coverage_;
  float fullest_ = 0;  // coverage
  double variance_;
  Box bounds_;
};

// The correlation at which a copy that scores `threshold` is expected in a view that keeps this
// share of the template's variance, if all that sets the copy apart shows in that view.
inline double expected_score(double threshold, double share) {
  const double kept = share * threshold * threshold;
  return std::sqrt(kept / (kept + 1 - threshold * threshold + 1e-12));
}

}  // namespace sparselets::detail::matching
