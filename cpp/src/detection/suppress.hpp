#pragma once

#include <cmath>
#include <vector>

#include "detection/model/grammar.hpp"

namespace sparselets::detail {

// Non-maximum suppression of boxes that come best first.
class Suppressor {
 public:
  // It is quickest for boxes within so many pixels.
  Suppressor(double rows, double cols, const Suppression& rule);

  // The name of a kept box that suppresses this one, or -1.
  int winner_over(const Box& box) const;
  void keep(const Box& box, int name);

 private:
  struct Kept {
    Box box;
    int name;
  };

  bool suppresses(const Box& better, const Box& worse) const;
  Rect cells_of(const Box& box) const;

  Suppression rule_;
  double squares_per_pixel_;
  int rows_, cols_;
  std::vector<std::vector<Kept>> grid_;  // the kept boxes that touch each square of the image
};

struct ScoredBox {
  Box box;
  double score;
  int name;
};

// The first survivors of one class's boxes above a threshold, with the boxes that voting gives
// them. Both lists come best first, and their names are distinct.
std::vector<ScoredBox> suppress(const std::vector<ScoredBox>& boxes, const Suppression& rule,
                                const Voting& voting = {}, double threshold = -INFINITY,
                                std::size_t limit = SIZE_MAX);

// Whether each box is left, once every sure one that is left has suppressed the lower ones of its
// rival classes. Their names are their classes. Of equal scores, the earlier wins.
std::vector<bool> unrivalled(const std::vector<ScoredBox>& boxes, const std::vector<bool>& sure,
                             const std::vector<Rivals>& rivals);

}  // namespace sparselets::detail
