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

// A detection, as the classes compete for its object.
struct Claim {
  Box box;
  int model;
  double confidence;
};

// Whether each is left, once every claim that is left has suppressed the less confident ones of its
// rival classes. Of equal claims, the earlier wins.
std::vector<bool> unrivalled(const std::vector<Claim>& claims, const std::vector<Rivals>& rivals);

}  // namespace sparselets::detail
