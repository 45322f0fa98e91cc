// The pyramid of voc-release4. Level 0 has half-size cells; negative levels are release 5's extra
// octave of quarter-size cells.
#pragma once

#include "features/hog.hpp"
#include "features/pyramid.hpp"

namespace sparselets::detail {

class OctavePyramid final : public Pyramid {
 public:
  OctavePyramid(const ImageView& image, const PyramidSpec& spec, double zoom);

  int begin() const override { return begin_; }
  int end() const override { return begin_ + int(levels_.size()); }
  bool has_features() const override { return !extent(steps_).empty(); }
  Rect extent(int level) const override { return at(level).rect; }
  double scale(int level) const override { return at(level).scale; }
  Box box(int level, const CellBox& cells) const override;

  // The levels that may be left are those at the image's own resolution, 94% of the whole.
  void compute(const std::vector<bool>& wanted, std::size_t budget, Buffer<>& memory) override;
  LevelPart part(int level, const Rect& rect, Buffer<>& memory) const override;

 private:
  // Without data unless it is held.
  struct Level : HogMap {
    int halvings;
    double scale;
  };

  const Level& at(int level) const { return levels_[level - begin_]; }
  void compute_chain(int step);

  ImageView image_;
  int steps_, begin_;
  std::vector<Resize> resizes_;  // of the image, for each step of an octave
  std::vector<Level> levels_;
};

}  // namespace sparselets::detail
