// The pixels of a template that its mask keeps.
#pragma once

#include <vector>

#include "matching/plane.hpp"

namespace sparselets::detail::matching {

class Shape {
 public:
  explicit Shape(const Template& given);

  // 1 in the shape and 0 elsewhere.
  const Plane& mask() const { return mask_; }
  double area() const { return area_; }

  // A circle that holds the shape.
  Point middle() const { return middle_; }
  double radius() const { return radius_; }

  // The corners of the template's rectangle, clockwise from the top left.
  std::array<Point, 4> corners() const;

  // The least box that holds the shape once `map` has moved it.
  Box bounds(const Affine& map) const;

  // Whether some pose lets it lie in an image of this size.
  bool fits(int rows, int cols, const PoseRange& range) const;

  // The share of this shape that `map` takes into the other.
  double share_in(const Shape& other, const Affine& map) const;

 private:
  Plane mask_;
  double area_ = 0, radius_ = 0;
  Point middle_;
  std::vector<Point> rim_;     // the corners at both ends of each row, where the outline bends
  std::vector<Point> probes_;  // a few hundred pixels, evenly spread
};

}  // namespace sparselets::detail::matching
