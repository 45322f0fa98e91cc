// dlib's pyramid: each level's image is 5/6 of the last, in bytes.
#pragma once

#include "features/bilinear.hpp"
#include "features/hog.hpp"
#include "features/pyramid.hpp"

namespace sparselets::detail {

class DlibFeatures final : public Features {
 public:
  explicit DlibFeatures(const std::string& name) : Features(name, hog_cell()) {}

  std::vector<int> flipped_channels(bool across, bool down) const override {
    return flipped_hog_channels(HogVariant::kTexture, cell.channels(), across, down);
  }
  void check(const PyramidSpec& spec) const override;
  double finest_cell(const PyramidSpec& spec) const override { return spec.cell; }
  std::unique_ptr<Pyramid> pyramid(const ImageView& image, const PyramidSpec& spec,
                                   double zoom) const override;
};

class DlibPyramid final : public Pyramid {
 public:
  DlibPyramid(const ImageView& image, const PyramidSpec& settings, double zoom);

  int begin() const override { return 0; }
  int end() const override { return int(levels_.size()); }
  int end_for(const PyramidSpec& own) const override;
  bool has_features() const override { return !extent(0).empty(); }
  Rect extent(int level) const override { return levels_[level]; }
  double scale(int level) const override;

  // dlib suppresses boxes of whole pixels in the enlarged image. box() only moves and scales those,
  // which keeps their overlaps, and reported() rounds them again as dlib does.
  Box box(int level, const CellBox& cells) const override;
  Box reported(const Box& box) const override;

 private:
  // The budget also covers the two images that are held meanwhile.
  void fill_cached(std::size_t spare_bytes) override;
  void fill_part(int level, const Rect& cells, float* out) const override;

  // A coordinate of the image is `scale` times that in the enlarged one, plus `shift`.
  struct Mapping {
    double scale = 1, shift = 0;
  };

  // Stage 0 is the image as given, and step s makes stage s + 1.
  int stage(int level) const { return zoom_steps_ + level; }
  Rect size(int stage) const;
  void add_step(int rows, int cols);
  void lay_zoom(double zoom);

  BytePatch pixels(int stage, const Rect& rect) const;
  BytePatch whole_image(int stage, Buffer<std::uint8_t>& memory) const;
  void descend(int first, int last) const;

  std::vector<Bilinear> steps_;
  int zoom_steps_ = 0;
  Mapping x_, y_;
  std::vector<Rect> levels_;
};

}  // namespace sparselets::detail
