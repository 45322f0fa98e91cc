// Box arithmetic. Boxes here are 1-based and inclusive, in doubles and in voc-release4's order of
// operations: windows lie on a grid, so overlaps of exactly one half occur and rounding decides
// them.
#pragma once

#include <algorithm>

#include "sparselets/views.hpp"

namespace sparselets::detail {

// From and to the boxes of the public interface.
inline Box inclusive(const Box& b) { return {b.x1 + 1, b.y1 + 1, b.x2, b.y2}; }
inline Box half_open(const Box& b) { return {b.x1 - 1, b.y1 - 1, b.x2, b.y2}; }

inline double width(const Box& b) { return b.x2 - b.x1 + 1; }
inline double height(const Box& b) { return b.y2 - b.y1 + 1; }
inline double area(const Box& b) { return width(b) * height(b); }

inline Box intersection(const Box& a, const Box& b) {
  return {std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)};
}

inline double shared_area(const Box& a, const Box& b) {
  const Box both = intersection(a, b);
  return width(both) > 0 && height(both) > 0 ? area(both) : 0;
}

inline Box enclosing(const Box& a, const Box& b) {
  return {std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2), std::max(a.y2, b.y2)};
}

// Intersection over union.
inline double overlap(const Box& a, const Box& b) {
  const double shared = shared_area(a, b);
  return shared / (area(a) + area(b) - shared);
}

}  // namespace sparselets::detail
