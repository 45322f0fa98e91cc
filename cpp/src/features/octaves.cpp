#include "features/octaves.hpp"

#include <cmath>

#include "support/check.hpp"
#include "support/parallel.hpp"

namespace sparselets {
namespace detail {
namespace {

constexpr int kBandPixels = 1 << 20;  // images are worked on in bands of about this size

std::vector<Rect> bands(const Rect& rect, int pixels_per_unit) {
  return rect.split(std::max(kBandPixels / pixels_per_unit / std::max(rect.cols(), 1), 8),
                    std::max(rect.cols(), 1));
}

// Computes a map a band at a time, by describe(band, the pixels that it needs).
template <class Describe>
void by_bands(int rows, int cols, const HogMap& map, Describe describe) {
  const std::vector<Rect> pieces = bands(map.rect, map.cell * map.cell);
  parallel_for(pieces.size(), [&](std::size_t i) {
    describe(map.band(pieces[i]), hog_source(rows, cols, map.cell, pieces[i]));
  });
}

// Resizes each row just before HOG reads it, while it is in the cache.
void resize_and_describe(HogVariant variant, const ImageView& image, const Resize& resize,
                         const Patch& resized, const std::vector<HogMap>& maps) {
  compute_hog(variant, resized, maps, [&](int y) { resize.apply(image, resized, y, y + 1); });
}

void resized_hog(HogVariant variant, const ImageView& image, const Resize& resize,
                 const HogMap& map) {
  by_bands(resize.rows(), resize.cols(), map, [&](const HogMap& band, const Rect& source) {
    thread_local Buffer<> memory;
    resize_and_describe(variant, image, resize, resize.patch(source, memory), {band});
  });
}

void patch_hog(HogVariant variant, const Patch& image, const HogMap& map) {
  by_bands(image.rows, image.cols, map, [&](const HogMap& band, const Rect& source) {
    const Rect rows{source.y0, 0, source.y1, image.cols};
    compute_hog(variant, {image.rows, image.cols, rows, image.at(source.y0, 0)}, {band});
  });
}

// Half of the resized image, which is never held whole.
Patch resized_half(const ImageView& image, const Resize& resize, Buffer<>& memory) {
  const Resize halve(resize.rows(), resize.cols(), 0.5);
  const Patch half = halve.patch(halve.all(), memory);
  const std::vector<Rect> pieces = bands(halve.all(), 4);
  parallel_for(pieces.size(), [&](std::size_t i) {
    thread_local Buffer<> band;
    halve.apply(resize(image, halve.source(pieces[i]), band), half, pieces[i].y0, pieces[i].y1);
  });
  return half;
}

}  // namespace

void OctaveFeatures::check(const PyramidSpec& spec) const {
  const int multiple = spec.extra_octave ? 4 : 2;
  require(spec.cell > 0 && spec.cell <= kMaxCellSize && spec.cell % multiple == 0,
          "a pyramid's cell size must be a multiple of ", multiple, " up to ", kMaxCellSize,
          ", got ", spec.cell);
  check_zoom(spec.zoom);
}

std::unique_ptr<Pyramid> OctaveFeatures::pyramid(const ImageView& image, const PyramidSpec& spec,
                                                 double zoom) const {
  return std::make_unique<OctavePyramid>(image, spec, zoom, variant_);
}

OctavePyramid::OctavePyramid(const ImageView& image, const PyramidSpec& settings, double zoom,
                             HogVariant variant)
    : Pyramid(image, settings),
      variant_(variant),
      steps_(spec.levels_per_octave),
      begin_(spec.extra_octave ? -steps_ : 0) {
  const int cell = spec.cell;
  const double ratio = std::pow(2.0, 1.0 / steps_);
  const double octaves = std::log(zoom * std::min(image.rows, image.cols) / (5.0 * cell));
  const int full_size = 1 + int(std::floor(octaves / std::log(ratio)));
  levels_.resize(steps_ + std::max(full_size, steps_) - begin_);
  for (int step = 0; step < steps_; ++step) {
    const double factor = zoom / std::pow(ratio, step);
    const Resize& resize = resizes_.emplace_back(image.rows, image.cols, factor);
    int rows = resize.rows(), cols = resize.cols();
    for (int level = begin_ + step; level < end(); level += steps_) {
      const int octave = (level - step) / steps_ - 1;
      if (octave > 0) {
        rows = (rows + 1) / 2;
        cols = (cols + 1) / 2;
      }
      const int size = octave < 0 ? cell >> -octave : cell;
      levels_[level - begin_] = {{size, hog_extent(rows, cols, size), nullptr},
                                 std::max(octave, 0),
                                 std::ldexp(factor, -octave)};
    }
  }
}

void OctavePyramid::fill_cached(std::size_t) {
  for (int level = begin_; level < end(); ++level) levels_[level - begin_].data = cached(level);
  // A chain holds a half-size float image, so those of a very large image take turns.
  if (resizes_[0].all().area() > 16 * kBandPixels) {
    for (int step = 0; step < steps_; ++step) compute_chain(step);
  } else {
    parallel_for(steps_, [&](std::size_t step) { compute_chain(int(step)); });
  }
}

// The levels of one step in every octave, each image being half the one before.
void OctavePyramid::compute_chain(int step) {
  int last = begin_ + step - steps_;
  for (int level = begin_ + step; level < end(); level += steps_) {
    if (at(level).data) last = level;
  }
  if (last < begin_) return;
  const Resize& resize = resizes_[step];
  const bool small = resize.all().area() <= 2 * kBandPixels;
  thread_local Buffer<> reused[3];
  Buffer<> temporary[3];
  Buffer<>* memory = small ? reused : temporary;

  int index = begin_ + step;
  std::vector<HogMap> finest;
  for (; index <= last && at(index).halvings == 0; index += steps_) {
    if (at(index).data) finest.push_back(at(index));
  }
  Patch image;
  if (small) {
    image = resize.patch(resize.all(), memory[2]);
    resize_and_describe(variant_, image_, resize, image, finest);
  } else {
    for (const HogMap& map : finest) resized_hog(variant_, image_, resize, map);
  }
  for (; index <= last; index += steps_) {
    const Level& level = at(index);
    if (level.halvings == 1 && !small) {
      image = resized_half(image_, resize, memory[1]);
    } else {
      const Resize halve(image.rows, image.cols, 0.5);
      image = halve(image, halve.all(), memory[level.halvings % 2]);
    }
    if (level.data) patch_hog(variant_, image, level);
  }
}

void OctavePyramid::fill_part(int level, const Rect& cells, float* out) const {
  resized_hog(variant_, image_, resizes_[(level - begin_) % steps_], {at(level).cell, cells, out});
}

Box OctavePyramid::box(int level, const CellBox& cells) const {
  // The outermost cells of the image have no features.
  const double pixels = cell_pixels(level);
  const double x1 = (cells.x + 1) * pixels + 1;
  const double y1 = (cells.y + 1) * pixels + 1;
  return {x1, y1, x1 + cells.cols * pixels - 1, y1 + cells.rows * pixels - 1};
}

}  // namespace detail

FeatureMaps hog(const ImageView& image, int cell_size) {
  using namespace detail;
  check_image(image);
  require(cell_size >= 1 && cell_size <= kMaxCellSize, "the cell size must be from 1 to ",
          kMaxCellSize, ", got ", cell_size);
  const Rect extent = hog_extent(image.rows, image.cols, cell_size);
  Buffer<> memory;
  const HogMap map{cell_size, extent, memory.reserve(extent.area() * kHogChannels)};
  resized_hog(HogVariant::kTexture, image, Resize(image.rows, image.cols, 1), map);
  return {{map.view()}, {1.0}, memory.memory()};
}

}  // namespace sparselets
