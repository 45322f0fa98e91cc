// An image's features at many scales, whatever their kind.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "features/kind.hpp"
#include "features/resize.hpp"
#include "support/buffer.hpp"
#include "support/rect.hpp"

namespace sparselets::detail {

inline constexpr double kMaxZoom = 16;

struct PyramidSpec {
  FeaturesPtr features;
  int cell = 8;  // pixels
  int levels_per_octave = 10;
  bool extra_octave = false;  // of quarter-size cells, at negative levels
  double zoom = 1;            // by which the image is enlarged first

  // Where the pyramid ends, if not 0: the smallest image of one of dlib's levels, and the most
  // levels of any kind without octaves.
  int min_rows = 0, min_cols = 0, max_levels = 0;

  // Whether one pyramid serves both, once it is extended to the other's first and last levels.
  bool shares_levels(const PyramidSpec& o) const {
    return features->id == o.features->id && cell == o.cell &&
           levels_per_octave == o.levels_per_octave && zoom == o.zoom;
  }

  void extend(const PyramidSpec& o) {
    extra_octave |= o.extra_octave;
    min_rows = std::min(min_rows, o.min_rows);
    min_cols = std::min(min_cols, o.min_cols);
    max_levels = max_levels && o.max_levels ? std::max(max_levels, o.max_levels) : 0;
  }
};

// A rectangle in a level's cells, whole or not.
struct CellBox {
  double y = 0, x = 0, rows = 0, cols = 0;
};

// Some of a level's features.
struct LevelPart {
  FeatureView view;
  Rect rect;

  const float* at(int y, int x) const { return view.at(y - rect.y0, x - rect.x0); }
};

class Pyramid {
 public:
  Pyramid(const ImageView& image, const PyramidSpec& settings)
      : spec(settings), image_(as_rgb(image, converted_)) {}
  virtual ~Pyramid() = default;

  // The levels' numbers, finest first.
  virtual int begin() const = 0;
  virtual int end() const = 0;

  // Where the levels end for one of the specs that this pyramid's was extended to.
  virtual int end_for(const PyramidSpec&) const { return end(); }

  // False for an image that is too small for any.
  virtual bool has_features() const = 0;

  virtual Rect extent(int level) const = 0;

  // Relative to the image as it was given, at the full cell size.
  virtual double scale(int level) const = 0;
  double cell_pixels(int level) const { return spec.cell / scale(level); }

  // In the image's pixels, 1-based and inclusive.
  virtual Box box(int level, const CellBox& cells) const = 0;

  // A detection's box as it is reported, once suppression is over.
  virtual Box reported(const Box& box) const { return box; }

  // Computes and caches the levels that are `wanted`, counting from begin(). If they pass `budget`
  // bytes, the largest are left for part() to compute. Without a budget, the caller may keep them.
  void compute(const std::vector<bool>& wanted, std::optional<std::size_t> budget);

  // At least the features of a wanted level inside `rect`.
  LevelPart part(int level, const Rect& rect, Buffer<>& memory) const;

  // What keeps the cached levels alive.
  const std::shared_ptr<void>& memory() const { return memory_.memory(); }

  const PyramidSpec spec;

 protected:
  // Where a level's packed rows go; null unless it is cached.
  float* cached(int level) const { return cached_[level - begin()]; }

  virtual bool computes_parts(int /*level*/) const { return true; }

  // The cells that are computed when these are asked for.
  virtual Rect cover(int /*level*/, const Rect& cells) const { return cells; }

  virtual void fill_cached(std::size_t spare_bytes) = 0;
  virtual void fill_part(int level, const Rect& cells, float* out) const = 0;

  std::vector<std::uint8_t> converted_;
  const ImageView image_;  // in RGB

 private:
  Buffer<> memory_;
  std::vector<float*> cached_;
};

void check_zoom(double zoom, double least = 1 / kMaxZoom);
void check_pyramid(const PyramidSpec& spec);

// A zoom that keeps the image within the limits on its size.
double largest_zoom(const ImageView& image);

// Lays out the levels of the image enlarged by `zoom`, besides the spec's own. The image must
// outlive the pyramid.
std::unique_ptr<Pyramid> make_pyramid(const ImageView& image, const PyramidSpec& spec, double zoom);

// Every level, finest first, and the pixel at which each one's first cell starts.
struct PyramidLevels : FeatureMaps {
  std::vector<double> origins;
};
PyramidLevels compute_levels(const ImageView& image, const PyramidSpec& spec);

}  // namespace sparselets::detail
