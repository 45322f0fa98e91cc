#include "detection/model/grammar.hpp"

#include <cmath>

namespace sparselets::detail {

int Deformation::radius(double span, int gap, int limit) const {
  const double slope = std::abs(linear);
  const double budget = span + (quadratic * gap + slope) * gap;
  const double r = (slope + std::sqrt(slope * slope + 4 * quadratic * budget)) / (2 * quadratic);
  return quadratic > 0 && r < limit ? std::max(int(r + 1e-6), std::min(gap, limit)) : limit;
}

Rect Edge::anchors(const Rect& r) const {
  return {anchor_y(r.y0), anchor_x(r.x0), anchor_y(r.y1 - 1) + 1, anchor_x(r.x1 - 1) + 1};
}

Rect Edge::parents(const Rect& r) const {
  const Rect moved = r.moved(-anchor_y(0), -anchor_x(0));
  return {ceil_div(moved.y0, step()), ceil_div(moved.x0, step()), ceil_div(moved.y1, step()),
          ceil_div(moved.x1, step())};
}

}  // namespace sparselets::detail
