#pragma once

#include <vector>

#include "detection/grammar.hpp"

namespace sparselets::detail {

// Non-maximum suppression of boxes that come best first.
class Suppressor {
 public:
  Suppressor(const ImageView& image, const Suppression& rule);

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
  int rows_, cols_;
  std::vector<std::vector<Kept>> grid_;  // the kept boxes that touch each square of the image
};

}  // namespace sparselets::detail
