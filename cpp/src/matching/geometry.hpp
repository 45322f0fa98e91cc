// Places are continuous, and pixel (0, 0) covers 0 to 1. A template's are counted from its centre.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "sparselets/matcher.hpp"

namespace sparselets::detail::matching {

inline constexpr double kTurn = 6.283185307179586;
inline constexpr double kDegree = kTurn / 360;

inline double distance(Point a, Point b) {
  return std::sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

struct Affine {
  double xx = 1, xy = 0, x0 = 0, yx = 0, yy = 1, y0 = 0;

  static Affine shift(double x, double y) { return {1, 0, x, 0, 1, y}; }
  static Affine stretch(double x, double y) { return {x, 0, 0, 0, y, 0}; }

  Point operator()(Point p) const { return {xx * p.x + xy * p.y + x0, yx * p.x + yy * p.y + y0}; }

  // Applies `first`, then this.
  Affine operator*(const Affine& first) const {
    const Point origin = (*this)({first.x0, first.y0});
    return {xx * first.xx + xy * first.yx, xx * first.xy + xy * first.yy, origin.x,
            yx * first.xx + yy * first.yx, yx * first.xy + yy * first.yy, origin.y};
  }

  Affine inverse() const {
    const double d = xx * yy - xy * yx;
    return Affine{yy / d, -xy / d, 0, -yx / d, xx / d, 0} * shift(-x0, -y0);
  }
};

// How a template lies in an image.
struct Pose {
  Point centre;
  double angle = 0;  // in radians anticlockwise
  double scale = 1;

  // The pose that puts the template's point `anchor` at `place`.
  static Pose placing(Point anchor, Point place, double angle, double scale) {
    return {Pose{place, angle, scale}.to_image()({-anchor.x, -anchor.y}), angle, scale};
  }

  Affine to_image() const {
    const double c = scale * std::cos(angle), s = scale * std::sin(angle);
    return {c, s, centre.x, -s, c, centre.y};
  }
};

// The poses that a user asked for.
struct PoseRange {
  Range angles;  // in radians
  Range scales;

  bool whole_turn() const { return angles.high - angles.low >= kTurn - 1e-9; }
};

struct Candidate {
  Pose pose;
  double score = 0;
  int index = 0;  // of the template

  // On a smooth template, uneven light can lead the last fit off the copy. If that fit lowered the
  // score, this is the pose before it.
  std::optional<Pose> fallback = {};
};

}  // namespace sparselets::detail::matching
