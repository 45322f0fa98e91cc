// Box arithmetic. Boxes here are 1-based and inclusive, in doubles and in voc-release4's order of
// operations: windows lie on a grid, so overlaps of exactly one half occur and rounding decides
// them.
#pragma once

#include <vector>

#include "detection/grammar.hpp"
#include "sparselets/detector.hpp"

namespace sparselets::detail {

inline Box cell_box(int y, int x, int rows, int cols, double cell_pixels) {
  const double x1 = (x + 1) * cell_pixels + 1, y1 = (y + 1) * cell_pixels + 1;
  return {x1, y1, x1 + cols * cell_pixels - 1, y1 + rows * cell_pixels - 1};
}

// Whether anything is left.
inline bool clip(Box& b, const ImageView& image) {
  b = {std::max(b.x1, 1.0), std::max(b.y1, 1.0), std::min<double>(b.x2, image.cols),
       std::min<double>(b.y2, image.rows)};
  return b.x2 - b.x1 + 1 > 0 && b.y2 - b.y1 + 1 > 0;
}

// Moves a clipped window as the places of the rule's filters suggest.
Box regress(const Box& window, const Grammar& grammar, const Rule& rule,
            const std::vector<Placement>& filters);

// Non-maximum suppression: a box goes if more than half of it lies inside one that was kept.
class Suppressor {
 public:
  explicit Suppressor(const ImageView& image);

  // The name of a kept box that suppresses this one, or -1.
  int winner_over(const Box& box) const;
  void keep(const Box& box, int name);

 private:
  int cell(double coordinate, int cells) const;

  // A kept box holds the centre of any that it suppresses, so one cell of a grid lists them all.
  int rows_, cols_;
  std::vector<std::vector<std::pair<Box, int>>> grid_;
};

}  // namespace sparselets::detail
