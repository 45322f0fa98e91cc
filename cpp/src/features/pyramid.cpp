#include "features/pyramid.hpp"

#include <cmath>

#include "support/check.hpp"

namespace sparselets {
namespace detail {

void Pyramid::compute(const std::vector<bool>& wanted, std::optional<std::size_t> budget) {
  const std::size_t room = budget.value_or(SIZE_MAX) / sizeof(float);
  std::vector<std::size_t> floats(wanted.size());
  std::size_t total = 0;
  for (int i = int(wanted.size()) - 1; i >= 0; --i) {
    const std::size_t own =
        wanted[i] ? extent(begin() + i).area() * spec.features->cell.channels() : 0;
    if (computes_parts(begin() + i) && total + own > room) break;
    total += floats[i] = own;
  }
  // A thread reuses this memory, since fresh pages would take up to a sixth of the time.
  constexpr std::size_t kKeptBytes = 150 << 20;
  thread_local Buffer<> kept;
  const bool reuses =
      budget && total * sizeof(float) <= kKeptBytes && kept.memory().use_count() <= 1;
  float* next = (reuses ? kept : memory_).reserve(total);
  if (reuses) memory_ = kept;
  for (const std::size_t own : floats) {
    cached_.push_back(own ? next : nullptr);
    next += own;
  }
  fill_cached((room - std::min(total, room)) * sizeof(float));
}

LevelPart Pyramid::part(int level, const Rect& rect, Buffer<>& memory) const {
  const int channels = spec.features->cell.channels();
  Rect cells = extent(level);
  float* data = cells.empty() ? memory_.data() : cached(level);
  if (!data) {
    cells = (rect & cells).empty() ? Rect{} : cover(level, rect & cells);
    data = memory.reserve(cells.area() * channels);
    if (!cells.empty()) fill_part(level, cells, data);
  }
  return {{data, cells.rows(), cells.cols(), channels, std::ptrdiff_t{cells.cols()} * channels},
          cells};
}

void check_zoom(double zoom, double least) {
  require(zoom >= least && zoom <= kMaxZoom, "zoom must be from 1/", 1 / least, " to ", kMaxZoom,
          ", got ", zoom);
}

void check_pyramid(const PyramidSpec& spec) {
  spec.features->check(spec);
  require(spec.features->has_octaves() || !spec.extra_octave,
          "these features have no extra octave");
  require(spec.levels_per_octave >= 1 && spec.levels_per_octave <= 64,
          "levels per octave must be from 1 to 64, got ", spec.levels_per_octave);
}

double largest_zoom(const ImageView& image) {
  const double rows = image.rows + 1.0, cols = image.cols + 1.0;
  return std::min(std::sqrt(kMaxPixels / (rows * cols)), kMaxSide / std::max(rows, cols));
}

std::unique_ptr<Pyramid> make_pyramid(const ImageView& image, const PyramidSpec& spec,
                                      double zoom) {
  check_image(image);
  check_pyramid(spec);
  zoom *= spec.zoom;
  const double rows = std::round(image.rows * zoom);
  const double cols = std::round(image.cols * zoom);
  require(rows * cols <= kMaxPixels && std::max(rows, cols) <= kMaxSide, "an image of ", image.cols,
          " x ", image.rows, " pixels, enlarged ", zoom, " times, is past the limit of ",
          kMaxPixels, " pixels and ", kMaxSide, " a side");
  return spec.features->pyramid(image, spec, zoom);
}

PyramidLevels compute_levels(const ImageView& image, const PyramidSpec& spec) {
  const std::unique_ptr<Pyramid> pyramid = make_pyramid(image, spec, 1);
  const int end = std::min(pyramid->end(), pyramid->end_for(spec));
  std::vector<bool> wanted(pyramid->end() - pyramid->begin());
  std::fill_n(wanted.begin(), end - pyramid->begin(), true);
  Buffer<> unused;
  pyramid->compute(wanted, {});
  PyramidLevels maps{{{}, {}, pyramid->memory()}, {}};
  for (int level = pyramid->begin(); level < end; ++level) {
    maps.levels.push_back(pyramid->part(level, pyramid->extent(level), unused).view);
    maps.scales.push_back(pyramid->scale(level));
    maps.origins.push_back(pyramid->box(level, {}).x1 - 1);
  }
  return maps;
}

}  // namespace detail

FeatureMaps hog_pyramid(const ImageView& image, int cell_size, int levels_per_octave) {
  return detail::compute_levels(image,
                                {detail::built_in_features("HOG"), cell_size, levels_per_octave});
}

}  // namespace sparselets
