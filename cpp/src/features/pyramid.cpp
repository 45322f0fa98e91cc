#include "features/pyramid.hpp"

#include <cmath>
#include <limits>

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

// HOG of `rect` from pixels(source rectangle), a band at a time.
template <class Pixels>
void banded_hog(int rows, int cols, int cell, const Rect& rect, float* out, Pixels pixels) {
  const std::ptrdiff_t stride = std::ptrdiff_t{rect.cols()} * kHogChannels;
  const std::vector<Rect> pieces = bands(rect, cell * cell);
  parallel_for(pieces.size(), [&](std::size_t i) {
    thread_local Gradients gradients;
    gradients.compute(pixels(hog_source(rows, cols, cell, pieces[i])));
    gradients.hog(cell, pieces[i], out + (pieces[i].y0 - rect.y0) * stride, stride);
  });
}

void resized_hog(const ImageView& image, const Resize& resize, int cell, const Rect& rect,
                 float* out) {
  banded_hog(resize.rows(), resize.cols(), cell, rect, out, [&](const Rect& source) {
    thread_local Buffer<> memory;
    return resize(image, source, memory);
  });
}

FeatureView packed(const float* data, const Rect& rect) {
  return {data, rect.rows(), rect.cols(), kHogChannels, std::ptrdiff_t{rect.cols()} * kHogChannels};
}

}  // namespace

void check_pyramid(int cell, int levels_per_octave, bool extra_octave) {
  const int multiple = extra_octave ? 4 : 2;
  require(cell > 0 && cell <= kMaxCellSize && cell % multiple == 0,
          "a pyramid's cell size must be a multiple of ", multiple, " up to ", kMaxCellSize,
          ", got ", cell);
  require(levels_per_octave >= 1 && levels_per_octave <= 64,
          "levels per octave must be from 1 to 64, got ", levels_per_octave);
}

Pyramid::Pyramid(const ImageView& image, int cell, int levels_per_octave, bool extra_octave)
    : image_(image), steps_(levels_per_octave), begin_(extra_octave ? -levels_per_octave : 0) {
  check_image(image);
  check_pyramid(cell, levels_per_octave, extra_octave);
  const double ratio = std::pow(2.0, 1.0 / steps_);
  const double octaves = std::log(std::min(image.rows, image.cols) / (5.0 * cell));
  const int full_size = 1 + int(std::floor(octaves / std::log(ratio)));
  levels_.resize(steps_ + std::max(full_size, steps_) - begin_);
  for (int step = 0; step < steps_; ++step) {
    const double factor = 1 / std::pow(ratio, step);
    const Resize& resize = resizes_.emplace_back(image.rows, image.cols, factor);
    int rows = resize.rows(), cols = resize.cols();
    for (int level = begin_ + step; level < end(); level += steps_) {
      const int octave = (level - step) / steps_ - 1;
      if (octave > 0) rows = (rows + 1) / 2, cols = (cols + 1) / 2;
      const int size = octave < 0 ? cell >> -octave : cell;
      levels_[level - begin_] = {size, std::max(octave, 0), std::ldexp(factor, -octave),
                                 hog_extent(rows, cols, size)};
    }
  }
}

void Pyramid::compute(const std::vector<bool>& wanted, std::size_t budget, Buffer<>& memory) {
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
  if (std::int64_t{image_.rows} * image_.cols > 16 * kBandPixels) {
    for (int step = 0; step < steps_; ++step) compute_chain(step);
  } else {
    parallel_for(steps_, [&](std::size_t step) { compute_chain(int(step)); });
  }
}

// The levels of one step in every octave, each image being half the one before.
void Pyramid::compute_chain(int step) {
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
    banded_hog(image.rows, image.cols, level.cell, level.extent, level.data, [&](const Rect& r) {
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
        resized_hog(image_, resize, level.cell, level.extent, level.data);
        continue;
      }
      if (!have_gradients) gradients.compute(image), have_gradients = true;
      gradients.hog(level.cell, level.extent, level.data, level.extent.cols() * kHogChannels);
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

LevelPart Pyramid::part(int index, const Rect& rect, Buffer<>& memory) const {
  const Level& level = at(index);
  if (level.data) return {packed(level.data, level.extent), level.extent};
  const Rect inside = (rect & level.extent).empty() ? Rect{} : rect & level.extent;
  float* data = memory.reserve(inside.area() * kHogChannels);
  resized_hog(image_, resizes_[(index - begin_) % steps_], level.cell, inside, data);
  return {packed(data, inside), inside};
}

FeatureMaps Pyramid::maps() const {
  FeatureMaps maps{{}, {}, memory_.memory()};
  for (const Level& level : levels_) {
    maps.levels.push_back(packed(level.data ? level.data : memory_.data(), level.extent));
    maps.scales.push_back(level.scale);
  }
  return maps;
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
  resized_hog(image, Resize(image.rows, image.cols, 1), cell_size, extent, data);
  return {{packed(data, extent)}, {1.0}, memory.memory()};
}

FeatureMaps hog_pyramid(const ImageView& image, int cell_size, int levels_per_octave) {
  detail::Pyramid pyramid(image, cell_size, levels_per_octave, false);
  detail::Buffer<> memory;
  pyramid.compute(std::vector<bool>(pyramid.end(), true), std::numeric_limits<std::size_t>::max(),
                  memory);
  return pyramid.maps();
}

}  // namespace sparselets
