#include "features/dlib.hpp"

#include <cmath>

#include "sparselets/runtime.hpp"
#include "support/check.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

constexpr double kDown = 5.0 / 6;
constexpr double kUp = 6.0 / 5;

// dlib's offsets of a point: from one level to the next, and where it halves an image.
constexpr double kLevelShift = 0.3;
constexpr double kHalvingShiftX = 1.25;
constexpr double kHalvingShiftY = 0.75;

constexpr int kPixelRows = 32;  // that one task resizes

// In rows of cells. A task computes three more than it keeps.
constexpr int kLeastCellRows = 12;
constexpr int kMostCellRows = 256;
constexpr int kBandCellRows = 32;  // where it also makes its own pixels
constexpr int kMostBands = 8;      // of those at once

constexpr std::size_t kKeptBytes = 64 << 20;  // of images, that a thread reuses

// Of a level's image and the next.
std::size_t image_bytes(const Rect& pixels) { return 5 * std::size_t(pixels.area()); }

// dlib puts a box's side at the centre of a cell, but at that of the cell before if it lies before
// the image.
double box_side(double pixel, int cell) {
  const double whole = std::round(pixel);
  return whole < cell / 2 ? whole - cell / 2 * 2 : whole;
}

}  // namespace

void DlibFeatures::check(const PyramidSpec& spec) const {
  require(spec.cell >= 2 && spec.cell <= kMaxCellSize,
          "the cell size of dlib's features must be from 2 to ", kMaxCellSize, ", got ", spec.cell);
  check_zoom(spec.zoom);
}

std::unique_ptr<Pyramid> DlibFeatures::pyramid(const ImageView& image, const PyramidSpec& spec,
                                               double zoom) const {
  return std::make_unique<DlibPyramid>(image, spec, zoom);
}

DlibPyramid::DlibPyramid(const ImageView& image, const PyramidSpec& settings, double zoom)
    : Pyramid(image, settings) {
  lay_zoom(zoom);
  zoom_steps_ = int(steps_.size());
  const int most = end_for(spec);
  for (int level = 0;; ++level) {
    const Rect pixels = size(stage(level));
    levels_.push_back(hog_extent(pixels.rows(), pixels.cols(), spec.cell));
    const int rows = 5 * pixels.rows() / 6;
    const int cols = 5 * pixels.cols() / 6;
    if (level + 1 >= most || hog_extent(rows, cols, spec.cell).empty()) break;
    add_step(rows, cols);
  }
}

Rect DlibPyramid::size(int stage) const {
  return stage ? steps_[stage - 1].all() : BytePatch::of(image_).rect;
}

void DlibPyramid::add_step(int rows, int cols) {
  const Rect from = size(int(steps_.size()));
  steps_.emplace_back(from.rows(), from.cols(), rows, cols);
}

// Powers of two are dlib's upsamplings. What is left takes one step up, or steps down that are too
// short to alias.
void DlibPyramid::lay_zoom(double zoom) {
  for (; zoom >= 2; zoom /= 2) {
    const Rect from = size(int(steps_.size()));
    add_step(2 * from.rows() + 1, 2 * from.cols() + 2);
    x_ = {x_.scale / 2, x_.shift - x_.scale * kHalvingShiftX};
    y_ = {y_.scale / 2, y_.shift - y_.scale * kHalvingShiftY};
  }
  if (zoom == 1) return;
  const Rect from = size(int(steps_.size()));
  const int count = zoom > 1 ? 1 : int(std::ceil(std::log(zoom) / std::log(kDown)));
  for (int step = 1; step <= count; ++step) {
    const double factor = std::pow(zoom, double(step) / count);
    const auto scaled = [&](int length) { return std::max(int(std::lround(length * factor)), 2); };
    add_step(scaled(from.rows()), scaled(from.cols()));
  }
  x_.scale *= std::max(from.cols() - 1.0, 1.0) / (steps_.back().cols() - 1);
  y_.scale *= std::max(from.rows() - 1.0, 1.0) / (steps_.back().rows() - 1);
}

// dlib counts levels by shrinking a rounded rectangle, whose sizes are not those of its images.
int DlibPyramid::end_for(const PyramidSpec& own) const {
  constexpr int kMostLevels = 100;  // by then the largest image has no features
  const auto down = [](int last) { return int(std::lround((last - kLevelShift) * kDown)); };
  int last_row = size(stage(0)).rows() - 1;
  int last_col = size(stage(0)).cols() - 1;
  int count = 1;
  for (; count < std::min(own.max_levels ? own.max_levels : kMostLevels, kMostLevels); ++count) {
    last_row = down(last_row);
    last_col = down(last_col);
    if (last_row + 1 < own.min_rows || last_col + 1 < own.min_cols) break;
  }
  return count;
}

double DlibPyramid::scale(int level) const {
  return std::pow(kDown, level) / std::sqrt(x_.scale * y_.scale);
}

Box DlibPyramid::box(int level, const CellBox& cells) const {
  // The outermost cells of the image have no features.
  const auto enlarged = [&](double cell, int before) {
    double pixel = box_side((cell + 1) * spec.cell - before, spec.cell);
    for (int i = 0; i < level; ++i) pixel = pixel * kUp + kLevelShift;
    return std::round(pixel);
  };
  // A pixel's edges lie half a pixel from its coordinate.
  const auto edge = [](const Mapping& m, double pixel) { return m.scale * pixel + m.shift + 0.5; };
  return {edge(x_, enlarged(cells.x, 0) - 0.5) + 1, edge(y_, enlarged(cells.y, 0) - 0.5) + 1,
          edge(x_, enlarged(cells.x + cells.cols, 1) + 0.5),
          edge(y_, enlarged(cells.y + cells.rows, 1) + 0.5)};
}

Box DlibPyramid::reported(const Box& b) const {
  const auto first = [](const Mapping& m, double at) {
    return std::round(at - 1.5 + m.scale / 2) + 1;
  };
  const auto last = [](const Mapping& m, double at) {
    return std::round(at - 0.5 - m.scale / 2) + 1;
  };
  return {first(x_, b.x1), first(y_, b.y1), last(x_, b.x2), last(y_, b.y2)};
}

// Part of a stage, made through all those before it. It lasts until this thread's next call.
BytePatch DlibPyramid::pixels(int stage, const Rect& rect) const {
  if (stage == 0) return BytePatch::of(image_);
  thread_local Buffer<std::uint8_t> memory[2];
  const Bilinear& step = steps_[stage - 1];
  const BytePatch from = pixels(stage - 1, step.source(rect));
  const BytePatch out = step.patch(rect, memory[stage % 2]);
  step.apply(from, out, rect.y0, rect.y1);
  return out;
}

BytePatch DlibPyramid::whole_image(int stage, Buffer<std::uint8_t>& memory) const {
  if (stage == 0) return BytePatch::of(image_);
  const Bilinear& step = steps_[stage - 1];
  const BytePatch out = step.patch(step.all(), memory);
  const std::vector<Rect> bands = step.all().split(kPixelRows, step.cols());
  parallel_for(bands.size(), [&](std::size_t i) {
    step.apply(pixels(stage - 1, step.source(bands[i])), out, bands[i].y0, bands[i].y1);
  });
  return out;
}

// Computes some of a level straight from the image, a band at a time.
void DlibPyramid::fill_part(int level, const Rect& cells, float* out) const {
  const HogMap map{spec.cell, cells, out};
  const Rect all = size(stage(level));
  const std::vector<Rect> bands = map.rect.split(kBandCellRows, map.rect.cols());
  const auto work = [&](std::size_t i) {
    const Rect source = hog_source(all.rows(), all.cols(), spec.cell, bands[i]);
    compute_hog(pixels(stage(level), source), map.band(bands[i]));
  };
  parallel_for(bands.size(), work, kMostBands);
}

// Computes the cached levels among [first, last], each from the whole image of the one before.
void DlibPyramid::descend(int first, int last) const {
  thread_local Buffer<std::uint8_t> kept[2];
  Buffer<std::uint8_t> own[2];
  Buffer<std::uint8_t>* images = image_bytes(size(stage(first))) <= kKeptBytes ? kept : own;
  BytePatch image = whole_image(stage(first), images[first % 2]);
  for (int level = first; level <= last; ++level) {
    // The tasks of a level compute its features and the next one's image.
    const HogMap map{spec.cell, extent(level), cached(level)};
    const int rows = std::max(ceil_div(map.rect.rows(), num_threads()), kLeastCellRows);
    const auto bands = map.data ? map.rect.split(std::min(rows, kMostCellRows), map.rect.cols())
                                : std::vector<Rect>();
    const Bilinear* step = level < last ? &steps_[stage(level)] : nullptr;
    const BytePatch smaller =
        step ? step->patch(step->all(), images[(level + 1) % 2]) : BytePatch{};
    parallel_for(bands.size() + ceil_div(smaller.rows, kPixelRows), [&](std::size_t i) {
      if (i < bands.size()) return compute_hog(image, map.band(bands[i]));
      const int y = int(i - bands.size()) * kPixelRows;
      step->apply(image, smaller, y, std::min(y + kPixelRows, smaller.rows));
    });
    image = smaller;
  }
}

void DlibPyramid::fill_cached(std::size_t spare_bytes) {
  int last = end() - 1;
  while (last >= 0 && !cached(last)) --last;
  for (int level = 0; level <= last; ++level) {
    if (!cached(level)) continue;
    if (image_bytes(size(stage(level))) <= spare_bytes) return descend(level, last);
    fill_part(level, extent(level), cached(level));
  }
}

}  // namespace sparselets::detail
