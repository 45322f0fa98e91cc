#include "features/pyramid.hpp"

#include <cmath>
#include <limits>

#include "features/dlib.hpp"
#include "features/octaves.hpp"
#include "support/check.hpp"

namespace sparselets {
namespace detail {

void check_zoom(double zoom) {
  require(zoom >= 1 / kMaxZoom && zoom <= kMaxZoom, "zoom must be from 1/", kMaxZoom, " to ",
          kMaxZoom, ", got ", zoom);
}

void check_pyramid(const PyramidSpec& spec) {
  if (has_octaves(spec)) {
    const int multiple = spec.extra_octave ? 4 : 2;
    require(spec.cell > 0 && spec.cell <= kMaxCellSize && spec.cell % multiple == 0,
            "a pyramid's cell size must be a multiple of ", multiple, " up to ", kMaxCellSize,
            ", got ", spec.cell);
  } else {
    require(spec.cell >= 2 && spec.cell <= kMaxCellSize,
            "the cell size of dlib's features must be from 2 to ", kMaxCellSize, ", got ",
            spec.cell);
    require(!spec.extra_octave, "dlib's pyramid has no extra octave");
  }
  require(spec.levels_per_octave >= 1 && spec.levels_per_octave <= 64,
          "levels per octave must be from 1 to 64, got ", spec.levels_per_octave);
  check_zoom(spec.zoom);
}

bool has_octaves(const PyramidSpec& spec) { return spec.features != FeatureKind::kDlibHog; }

double finest_cell(const PyramidSpec& spec) {
  return spec.cell / spec.zoom / (spec.extra_octave ? 4 : has_octaves(spec) ? 2 : 1);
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
  if (!has_octaves(spec)) return std::make_unique<DlibPyramid>(image, spec, zoom);
  return std::make_unique<OctavePyramid>(image, spec, zoom);
}

FeatureMaps compute_levels(const ImageView& image, const PyramidSpec& spec) {
  const std::unique_ptr<Pyramid> pyramid = make_pyramid(image, spec, 1);
  Buffer<> memory;
  Buffer<> unused;
  pyramid->compute(std::vector<bool>(pyramid->end() - pyramid->begin(), true),
                   std::numeric_limits<std::size_t>::max(), memory);
  FeatureMaps maps{{}, {}, pyramid->memory()};
  for (int level = pyramid->begin(); level < pyramid->end(); ++level) {
    maps.levels.push_back(pyramid->part(level, pyramid->extent(level), unused).view);
    maps.scales.push_back(pyramid->scale(level));
  }
  return maps;
}

}  // namespace detail

FeatureMaps hog_pyramid(const ImageView& image, int cell_size, int levels_per_octave) {
  return detail::compute_levels(image, {detail::FeatureKind::kHog, cell_size, levels_per_octave});
}

}  // namespace sparselets
