#include "features/octaves.hpp"

#include <cmath>
#include <utility>

#include "features/colour.hpp"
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

void describe_cells(FeatureKind kind, const Patch& image, const Gradients& gradients, int cell,
                    const Rect& rect, float* out) {
  gradients.hog(cell, rect, out, std::ptrdiff_t{rect.cols()} * kHogChannels);
  if (kind == FeatureKind::kColourHog)
    opponent_cells(image, cell, rect, kHogChannels, out + kTextureChannel);
}

// The features of `rect` from pixels(source rectangle), a band at a time.
template <class Pixels>
void banded_hog(FeatureKind kind, int rows, int cols, int cell, const Rect& rect, float* out,
                Pixels pixels) {
  const std::ptrdiff_t stride = std::ptrdiff_t{rect.cols()} * kHogChannels;
  const std::vector<Rect> pieces = bands(rect, cell * cell);
  parallel_for(pieces.size(), [&](std::size_t i) {
    thread_local Gradients gradients;
    const Patch image = pixels(hog_source(rows, cols, cell, pieces[i]));
    gradients.compute(image);
    describe_cells(kind, image, gradients, cell, pieces[i],
                   out + (pieces[i].y0 - rect.y0) * stride);
  });
}

void resized_hog(FeatureKind kind, const ImageView& image, const Resize& resize, int cell,
                 const Rect& rect, float* out) {
  banded_hog(kind, resize.rows(), resize.cols(), cell, rect, out, [&](const Rect& source) {
    thread_local Buffer<> memory;
    return resize(image, source, memory);
  });
}

FeatureView packed(const float* data, const Rect& rect) {
  return {data, rect.rows(), rect.cols(), kHogChannels, std::ptrdiff_t{rect.cols()} * kHogChannels};
}

}  // namespace

OctavePyramid::OctavePyramid(const ImageView& image, const PyramidSpec& spec, double zoom)
    : Pyramid(spec),
      image_(image),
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
      levels_[level - begin_] = {size, std::max(octave, 0), std::ldexp(factor, -octave),
                                 hog_extent(rows, cols, size)};
    }
  }
}

void OctavePyramid::compute(const std::vector<bool>& wanted, std::size_t budget, Buffer<>& memory) {
  const auto floats = [&](std::size_t i, bool finest) {
    const bool held = wanted[i] && (finest || levels_[i].halvings > 0);
    return held ? std::size_t(levels_[i].extent.area()) * kHogChannels : 0;
  };
  const auto total = [&](bool finest) {
    std::size_t sum = 0;
    for (std::size_t i = 0; i < levels_.size(); ++i) sum += floats(i, finest);
    return sum;
  };
  const bool finest = total(true) * sizeof(float) <= budget;
  float* next = memory.reserve(total(finest));
  memory_ = memory;
  for (std::size_t i = 0; i < levels_.size(); ++i) {
    if (floats(i, finest)) levels_[i].data = next;
    next += floats(i, finest);
  }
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
  thread_local Gradients gradients;
  thread_local Buffer<> reused[3];
  Buffer<> temporary[3];
  Buffer<>* memory = small ? reused : temporary;

  Patch image;
  const auto describe = [&](const Level& level) {
    if (!level.data) return;
    banded_hog(spec.features, image.rows, image.cols, level.cell, level.extent, level.data,
               [&](const Rect& r) {
                 const Rect rows{r.y0, 0, r.y1, image.cols};
                 return Patch{image.rows, image.cols, rows, image.at(r.y0, 0)};
               });
  };

  if (small) image = resize(image_, resize.all(), memory[2]);
  bool have_gradients = false;
  for (int index = begin_ + step; index <= last; index += steps_) {
    const Level& level = at(index);
    if (level.halvings == 0) {
      if (!level.data) continue;
      if (!small) {
        resized_hog(spec.features, image_, resize, level.cell, level.extent, level.data);
        continue;
      }
      if (!std::exchange(have_gradients, true)) gradients.compute(image);
      describe_cells(spec.features, image, gradients, level.cell, level.extent, level.data);
    } else if (level.halvings == 1 && !small) {
      const Resize halve(resize.rows(), resize.cols(), 0.5);
      image = halve.patch(halve.all(), memory[1]);
      const std::vector<Rect> pieces = bands(halve.all(), 4);
      parallel_for(pieces.size(), [&](std::size_t i) {
        thread_local Buffer<> band;
        halve.apply(resize(image_, halve.source(pieces[i]), band), image, pieces[i].y0,
                    pieces[i].y1);
      });
      describe(level);
    } else {
      const Resize halve(image.rows, image.cols, 0.5);
      image = halve(image, halve.all(), memory[level.halvings % 2]);
      describe(level);
    }
  }
}

LevelPart OctavePyramid::part(int index, const Rect& rect, Buffer<>& memory) const {
  const Level& level = at(index);
  if (level.extent.empty()) return {packed(memory_.data(), level.extent), level.extent};
  if (level.data) return {packed(level.data, level.extent), level.extent};
  const Rect inside = (rect & level.extent).empty() ? Rect{} : rect & level.extent;
  float* data = memory.reserve(inside.area() * kHogChannels);
  resized_hog(spec.features, image_, resizes_[(index - begin_) % steps_], level.cell, inside, data);
  return {packed(data, inside), inside};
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
  float* data = memory.reserve(extent.area() * kHogChannels);
  resized_hog(FeatureKind::kHog, image, Resize(image.rows, image.cols, 1), cell_size, extent, data);
  return {{packed(data, extent)}, {1.0}, memory.memory()};
}

}  // namespace sparselets
