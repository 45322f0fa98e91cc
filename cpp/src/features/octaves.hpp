// The pyramid of voc-release4. Level 0 has half-size cells; negative levels are release 5's extra
// octave of quarter-size cells.
#pragma once

#include "features/hog.hpp"
#include "features/pyramid.hpp"

namespace sparselets::detail {

class OctaveFeatures final : public Features {
 public:
  OctaveFeatures(const std::string& name, HogVariant variant)
      : Features(name, hog_cell()), variant_(variant) {}

  std::vector<int> flipped_channels(bool across, bool down) const override {
    return flipped_hog_channels(variant_, cell.channels(), across, down);
  }
  bool has_octaves() const override { return true; }
  void check(const PyramidSpec& spec) const override;
  double finest_cell(const PyramidSpec& spec) const override {
    return spec.cell / (spec.extra_octave ? 4 : 2);
  }
  std::unique_ptr<Pyramid> pyramid(const ImageView& image, const PyramidSpec& spec,
                                   double zoom) const override;

 private:
  HogVariant variant_;
};

class OctavePyramid final : public Pyramid {
 public:
  OctavePyramid(const ImageView& image, const PyramidSpec& settings, double zoom,
                HogVariant variant);

  int begin() const override { return begin_; }
  int end() const override { return begin_ + int(levels_.size()); }
  bool has_features() const override { return !extent(steps_).empty(); }
  Rect extent(int level) const override { return at(level).rect; }
  double scale(int level) const override { return at(level).scale; }
  Box box(int level, const CellBox& cells) const override;

 private:
  // Those at the image's own resolution are 94% of the whole.
  bool computes_parts(int level) const override { return at(level).halvings == 0; }
  void fill_cached(std::size_t spare_bytes) override;
  void fill_part(int level, const Rect& cells, float* out) const override;

  // Without data unless it is cached.
  struct Level : HogMap {
    int halvings;
    double scale;
  };

  const Level& at(int level) const { return levels_[level - begin_]; }
  void compute_chain(int step);

  HogVariant variant_;
  int steps_, begin_;
  std::vector<Resize> resizes_;  // of the image, for each step of an octave
  std::vector<Level> levels_;
};

}  // namespace sparselets::detail
