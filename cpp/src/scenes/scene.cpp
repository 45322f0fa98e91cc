// Flips permute HOG's channels, so flipped views come from the features. A quarter turn does not
// permute 18 orientations, so the transposed image gets its own HOG.
#include "sparselets/scene.hpp"

#include "banks/scanner.hpp"
#include "features/colour.hpp"
#include "features/hog.hpp"
#include "scenes/parts.hpp"
#include "support/check.hpp"
#include "support/parallel.hpp"

namespace sparselets {
namespace {

using namespace detail;

constexpr int kOrientationChannels = 31;

void flip(const FeatureView& map, bool across, bool down, float* out) {
  const std::vector<int> from =
      flipped_hog_channels(HogVariant::kTexture, map.channels, across, down);
  for (int y = 0; y < map.rows; ++y) {
    for (int x = 0; x < map.cols; ++x) {
      const float* cell = map.at(down ? map.rows - 1 - y : y, across ? map.cols - 1 - x : x);
      for (int c = 0; c < map.channels; ++c) *out++ = cell[from[c]];
    }
  }
}

Patch transposed(const Patch& image, Buffer<>& memory) {
  Patch out{image.cols, image.rows, {0, 0, image.cols, image.rows}};
  out.data = memory.reserve(out.rows * out.stride());
  for (int y = 0; y < out.rows; ++y) {
    for (int c = 0; c < 3; ++c) {
      for (int x = 0; x < out.cols; ++x) *out.at(y, x, c) = *image.at(x, y, c);
    }
  }
  return out;
}

// Fills the first kOrientationChannels of each cell, and the truncation channel of plain HOG.
void write_hog(const Patch& image, const FeatureView& map, float* out) {
  thread_local Buffer<> memory;
  const Rect extent{0, 0, map.rows, map.cols};
  float* cells = memory.reserve(extent.area() * kHogChannels);
  compute_hog(HogVariant::kTexture, image, {{kSceneCell, extent, cells}});
  for (std::ptrdiff_t i = 0; i < extent.area(); ++i) {
    std::copy_n(cells + i * kHogChannels, kOrientationChannels, out + i * map.channels);
  }
}

// `maps` are one level's views, which point into memory that this fills.
void fill_level(const ImageView& image, const Resize& resize, const FeatureView* maps, int views) {
  if (maps->rows == 0 || maps->cols == 0) return;
  const auto out = [&](int view) { return const_cast<float*>(maps[view].data); };
  thread_local Buffer<> upright, turned;
  const Patch pixels = resize(image, resize.all(), upright);
  const int channels = maps->channels;
  write_hog(pixels, maps[0], out(0));
  if (channels == kSceneChannels) {
    colour_cells(pixels, kSceneCell, {0, 0, maps->rows, maps->cols}, channels,
                 out(0) + kOrientationChannels);
  }
  if (views == 8) {
    write_hog(transposed(pixels, turned), maps[4], out(4));
    float* to = out(4);
    for (int y = 0; y < maps[4].rows; ++y) {
      for (int x = 0; x < maps[4].cols; ++x, to += channels) {
        std::copy(maps->at(x, y) + kOrientationChannels, maps->at(x, y) + channels,
                  to + kOrientationChannels);
      }
    }
  }
  for (int view = 0; view < views; ++view) {
    if (view % 4) flip(maps[view / 4 * 4], view & 1, view & 2, out(view));
  }
}

}  // namespace

void detail::check_layout(const SceneLayout& layout) {
  const int views = layout.views, channels = layout.channels;
  require(views == 1 || views == 2 || views == 8, "views must be 1, 2 or 8, got ", views);
  require(channels == kSceneChannels || channels == kHogChannels, "a scene bank has ",
          kSceneChannels, " channels (HOG and colour) or ", kHogChannels, " (HOG), got ", channels);
  require(!layout.scales.empty() && layout.scales.size() <= 64, "a scene has 1 to 64 levels");
}

FeatureMaps scene_features(const ImageView& image, const SceneLayout& layout) {
  check_image(image);
  check_layout(layout);
  const int views = layout.views, channels = layout.channels;
  FeatureMaps maps;
  std::vector<Resize> resizes;
  std::size_t total = 0;
  for (const double scale : layout.scales) {
    require(scale > 0 && scale <= 1, "a level's scale must be in (0, 1], got ", scale);
    const Resize& resize = resizes.emplace_back(image.rows, image.cols, scale);
    const Rect extent = hog_extent(resize.rows(), resize.cols(), kSceneCell);
    for (int view = 0; view < views; ++view) {
      const int rows = view < 4 ? extent.rows() : extent.cols();
      const int cols = view < 4 ? extent.cols() : extent.rows();
      maps.levels.push_back({nullptr, rows, cols, channels, std::ptrdiff_t{cols} * channels});
      maps.scales.push_back(scale);
      total += extent.area() * channels;
    }
  }
  Buffer<> memory;
  const float* next = memory.reserve(total);
  maps.memory = memory.memory();
  for (FeatureView& map : maps.levels) {
    map.data = next;
    next += map.rows * map.row_stride;
  }
  parallel_for(resizes.size(), [&](std::size_t level) {
    fill_level(image, resizes[level], &maps.levels[level * views], views);
  });
  return maps;
}

void describe_scene(const Bank& bank, const ImageView& image, const SceneLayout& layout, int grid,
                    float* out) {
  const FeatureMaps maps = scene_features(image, layout);
  std::vector<int> levels;
  for (std::size_t i = 0; i < maps.levels.size(); ++i) levels.push_back(int(i) / layout.views);
  pool_maps(bank, maps.levels, out, grid, grid, levels,
            bank.scanner().fastest_arithmetic(hog_cell(layout.channels).ceilings));
}

}  // namespace sparselets
