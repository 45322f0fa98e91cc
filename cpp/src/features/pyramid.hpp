// The HOG pyramid of voc-release4. Level 0 has half-size cells; negative levels are release 5's
// extra octave of quarter-size cells.
#pragma once

#include <vector>

#include "features/hog.hpp"
#include "sparselets/features.hpp"

namespace sparselets::detail {

// Some of a level's features.
struct LevelPart {
  FeatureView view;
  Rect rect;
};

void check_pyramid(int cell, int levels_per_octave, bool extra_octave);

class Pyramid {
 public:
  // Lays out the levels. The image must outlive the pyramid.
  Pyramid(const ImageView& image, int cell, int levels_per_octave, bool extra_octave);

  int begin() const { return begin_; }
  int end() const { return begin_ + int(levels_.size()); }
  Rect extent(int level) const { return at(level).extent; }
  double scale(int level) const { return at(level).scale; }

  // Computes the levels that are `wanted`, counting from begin(). If they pass `budget` bytes,
  // those at the image's own resolution, 94% of the whole, are left for part() to compute.
  void compute(const std::vector<bool>& wanted, std::size_t budget, Buffer<>& memory);

  // At least the features of a wanted level inside `rect`.
  LevelPart part(int level, const Rect& rect, Buffer<>& memory) const;

  // Every level, once all are computed.
  FeatureMaps maps() const;

 private:
  struct Level {
    int cell, halvings;
    double scale;
    Rect extent;
    float* data = nullptr;
  };

  const Level& at(int level) const { return levels_[level - begin_]; }
  void compute_chain(int step);

  ImageView image_;
  int steps_, begin_;
  std::vector<Resize> resizes_;  // of the image, for each step of an octave
  std::vector<Level> levels_;
  Buffer<> memory_;
};

}  // namespace sparselets::detail
