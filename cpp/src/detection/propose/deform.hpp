#pragma once

#include "detection/model/grammar.hpp"

namespace sparselets::detail {

// Scores over a rectangle of positions.
struct ScoreMap {
  float* data = nullptr;
  std::ptrdiff_t stride = 0;
  Rect rect;

  float* at(int y, int x) const { return data + (y - rect.y0) * stride + (x - rect.x0); }
};

// A child's scores: `stored` where it has them, `outside` elsewhere in `valid`, -infinity beyond.
template <class T>
struct ChildScores {
  const T* data;
  std::ptrdiff_t stride;
  Rect stored, valid;
  T outside;
  float unit = 1;
};

// Adds to each parent position the child's best score, less the cost of moving it there from its
// anchor, over moves of at most (radius_y, radius_x).
template <class T>
void add_deformed(const ChildScores<T>& child, const Edge& edge, int radius_y, int radius_x,
                  const ScoreMap& parent);

}  // namespace sparselets::detail
