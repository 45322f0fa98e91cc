#include "features/outside.hpp"

#include <climits>
#include <cmath>
#include <numeric>

#include "features/pyramid.hpp"
#include "support/check.hpp"
#include "support/parallel.hpp"
#include "support/process.hpp"

namespace sparselets::detail {
namespace {

constexpr int kMaxChannels = 1 << 14, kMaxStride = 1 << 10, kMaxWindow = 1 << 14, kMaxOctaves = 16;
constexpr double kLeastZoom = 1.0 / 1024;
constexpr double kLeastCells = 3.5;    // the square root of the area of any level but the first
constexpr double kWindowBytes = 400;   // that a kind may need for each pixel
constexpr double kMemoryShare = 0.25;  // of the process's, for the windows in work at once

// With its defaults filled in, and with an alignment and a context that the stride divides.
FeatureSpec checked(FeatureSpec s) {
  require(s.channels >= 1 && s.channels <= kMaxChannels, "features have from 1 to ", kMaxChannels,
          " channels, got ", s.channels);
  require(s.low < s.high, "the features' range is empty");
  if (s.padding.empty()) s.padding.resize(s.channels);
  require(int(s.padding.size()) == s.channels, "the padding cell needs a value for each channel");
  require_finite(s.padding.data(), s.channels, "the padding's values");
  std::vector<int> channels(s.mirror.empty() ? 0 : s.channels);
  std::iota(channels.begin(), channels.end(), 0);
  require(std::is_permutation(channels.begin(), channels.end(), s.mirror.begin(), s.mirror.end()),
          "the features' mirror must list each channel once");
  require(s.stride >= 1 && s.stride <= kMaxStride, "the features' stride must be from 1 to ",
          kMaxStride, ", got ", s.stride);
  require(std::abs(s.origin) <= kMaxStride, "the features' origin is at most ", kMaxStride,
          " pixels");
  require(s.window <= kMaxWindow && s.context >= 0 && s.context < s.window && s.alignment >= 1 &&
              s.alignment <= s.window,
          "the features' window is at most ", kMaxWindow,
          " pixels, and must hold their context and alignment");
  require(s.octaves >= 1 && s.octaves <= kMaxOctaves, "features have from 1 to ", kMaxOctaves,
          " octaves, got ", s.octaves);
  s.alignment = std::lcm(s.alignment, s.stride);
  s.context = round_up(s.context, s.alignment);
  require(s.window >= 2 * s.context + s.alignment, "the features' window of ", s.window,
          " pixels leaves no room between its margins, once those are multiples of the alignment "
          "and the stride");
  return s;
}

CellSpec cell_of(const FeatureSpec& s) {
  CellSpec cell{s.padding, {}, {}};
  bool shorts = s.channels % 2 == 0;
  for (const float padding : s.padding) {
    const float low = std::min(s.low, padding), high = std::max(s.high, padding);
    cell.spans.push_back(high - low);
    cell.ceilings.push_back(high);
    shorts &= low >= 0 && high <= 1;
  }
  if (!shorts) cell.ceilings.clear();
  return cell;
}

// What a kind is shown of a level's pixels, and the part of that whose cells are kept.
struct LevelWindow {
  int level;
  Rect shown, kept;
  Rect target;  // the cells of `out`
  float* out;
};

class OutsidePyramid final : public Pyramid {
 public:
  OutsidePyramid(const ImageView& image, const PyramidSpec& settings, double zoom,
                 const FeatureKind& kind, const FeatureSpec& layout);

  int begin() const override { return 0; }
  int end() const override { return int(resizes_.size()); }
  int end_for(const PyramidSpec& own) const override;
  bool has_features() const override { return !resizes_.empty(); }
  Rect extent(int level) const override { return cells_of(level, picture(level).all()); }
  double scale(int level) const override { return spec.cell * factor(level) / layout_.stride; }
  Box box(int level, const CellBox& cells) const override;

 private:
  Rect cover(int level, const Rect& cells) const override;
  void fill_cached(std::size_t spare_bytes) override;
  void fill_part(int level, const Rect& cells, float* out) const override {
    fill(windows(level, cells, out));
  }

  double factor(int level) const {
    return zoom_ / std::exp2(double(level) / spec.levels_per_octave);
  }
  int octave(int level) const { return std::max(level - last_picture_, 0); }
  const Resize& picture(int level) const { return resizes_[level - octave(level)]; }
  Rect cells_of(int level, const Rect& pixels) const;
  std::vector<LevelWindow> windows(int level, const Rect& cells, float* out) const;
  void fill(const std::vector<LevelWindow>& all) const;
  void store(const LevelWindow& window, const FeatureView& map) const;

  const FeatureKind& kind_;
  const FeatureSpec& layout_;
  double zoom_;
  std::vector<Resize> resizes_;  // of the image, by level
  int last_picture_ = INT_MAX;   // the level whose picture also gives the maps of all coarser ones
};

OutsidePyramid::OutsidePyramid(const ImageView& image, const PyramidSpec& settings, double zoom,
                               const FeatureKind& kind, const FeatureSpec& layout)
    : Pyramid(image, settings), kind_(kind), layout_(layout), zoom_(zoom) {
  const double side = std::sqrt(double(image.rows) * image.cols) / layout.stride;
  for (int level = 0; level == 0 || side * factor(level) > kLeastCells; ++level) {
    if (std::min(image.rows, image.cols) * factor(level) < 0.5) break;
    if (octave(level) == layout.octaves) break;
    const Resize& own = resizes_.emplace_back(image.rows, image.cols, factor(level));
    if (layout.octaves > 1 && spec.levels_per_octave == 1 &&
        std::max(own.rows(), own.cols()) <= layout.window) {
      last_picture_ = std::min(last_picture_, level);
    }
  }
}

// Enlarging the image adds fine levels, and takes none of the coarse ones away.
int OutsidePyramid::end_for(const PyramidSpec& own) const {
  if (own.max_levels == 0 || own.max_levels >= end()) return end();
  const double added = std::ceil(std::log2(zoom_ / own.zoom) * spec.levels_per_octave - 0.01);
  return std::min(own.max_levels + std::max(int(added), 0), end());
}

Box OutsidePyramid::box(int level, const CellBox& c) const {
  const double shrunk = factor(level);
  const auto pixel = [&](double cell) { return (layout_.origin + cell * layout_.stride) / shrunk; };
  return {pixel(c.x) + 1, pixel(c.y) + 1, pixel(c.x + c.cols), pixel(c.y + c.rows)};
}

Rect OutsidePyramid::cells_of(int level, const Rect& pixels) const {
  const int size = layout_.stride << octave(level);
  return {pixels.y0 / size, pixels.x0 / size, ceil_div(pixels.y1, size), ceil_div(pixels.x1, size)};
}

// Those that give any of these cells.
std::vector<LevelWindow> OutsidePyramid::windows(int level, const Rect& cells, float* out) const {
  const Rect all = picture(level).all();
  const int context = layout_.context;
  const int step = (layout_.window - 2 * context) / layout_.alignment * layout_.alignment;
  const auto cuts = [&](int length) {
    std::vector<int> places = {0};
    for (int start = 0; length - start > layout_.window; start += step)
      places.push_back(start + context + step);
    places.push_back(length);
    return places;
  };
  const std::vector<int> y = cuts(all.y1), x = cuts(all.x1);
  std::vector<LevelWindow> list;
  for (std::size_t i = 1; i < y.size(); ++i) {
    for (std::size_t j = 1; j < x.size(); ++j) {
      const Rect kept{y[i - 1], x[j - 1], y[i], x[j]};
      if ((cells_of(level, kept) & cells).empty()) continue;
      list.push_back({level, kept.grown(context, context) & all, kept, cells, out});
    }
  }
  return list;
}

void OutsidePyramid::store(const LevelWindow& window, const FeatureView& map) const {
  const Rect shown = cells_of(window.level, window.shown);
  require(map.rows == shown.rows() && map.cols == shown.cols() && map.channels == layout_.channels,
          "the features' map of ", window.shown.rows(), " x ", window.shown.cols(),
          " pixels must have the shape (", shown.rows(), ", ", shown.cols(), ", ", layout_.channels,
          "), got (", map.rows, ", ", map.cols, ", ", map.channels, ")");
  const float low = std::max(layout_.low, float(-kMaxMagnitude));
  const float high = std::min(layout_.high, float(kMaxMagnitude));
  const Rect& rect = window.target;
  const Rect kept = cells_of(window.level, window.kept);
  const std::ptrdiff_t run = std::ptrdiff_t{kept.cols()} * map.channels;
  int outside = 0;
  for (int y = kept.y0; y < kept.y1; ++y) {
    const float* from = map.at(y - shown.y0, kept.x0 - shown.x0);
    const std::ptrdiff_t cell = std::ptrdiff_t{y - rect.y0} * rect.cols() + kept.x0 - rect.x0;
    std::copy_n(from, run, window.out + cell * map.channels);
    for (std::ptrdiff_t i = 0; i < run; ++i) outside |= !(from[i] >= low) | !(from[i] <= high);
  }
  require(!outside, "the features hold NaN, or a value outside ", low, " to ", high);
}

void OutsidePyramid::fill(const std::vector<LevelWindow>& all) const {
  if (all.empty()) return;
  // The windows come in order of level, and those from the last picture on take one call together.
  const std::size_t apart = std::count_if(all.begin(), all.end(), [&](const LevelWindow& window) {
    return window.level < last_picture_;
  });
  const auto work = [&](std::size_t i) {
    const Resize& resize = picture(all[i].level);
    thread_local Buffer<std::uint8_t> memory;
    const bool same = resize.rows() == image_.rows && resize.cols() == image_.cols;
    const FeatureMaps made =
        kind_.map(same ? crop(image_, all[i].shown) : resize.bytes(image_, all[i].shown, memory));
    require(int(made.levels.size()) == layout_.octaves,
            "the features must give one map for each of their ", layout_.octaves, " octaves, got ",
            made.levels.size());
    for (std::size_t j = i; j < (i < apart ? i + 1 : all.size()); ++j) {
      store(all[j], made.levels[octave(all[j].level)]);
    }
  };
  static const double budget = kMemoryShare * memory_limit();
  parallel_for(std::min(apart + 1, all.size()), work,
               int(std::clamp(budget / (kWindowBytes * all[0].shown.area()), 1.0, 1e6)));
}

void OutsidePyramid::fill_cached(std::size_t) {
  std::vector<LevelWindow> all;
  for (int level = 0; level < end(); ++level) {
    if (!cached(level)) continue;
    for (const LevelWindow& window : windows(level, extent(level), cached(level)))
      all.push_back(window);
  }
  fill(all);
}

Rect OutsidePyramid::cover(int level, const Rect& cells) const {
  Rect whole;
  for (const LevelWindow& window : windows(level, cells, nullptr))
    whole = whole | cells_of(level, window.kept);
  return whole;
}

class OutsideFeatures final : public Features {
 public:
  OutsideFeatures(const std::string& identity, std::shared_ptr<const FeatureKind> kind,
                  const FeatureSpec& layout)
      : Features(identity, cell_of(layout)), kind_(std::move(kind)), layout_(layout) {}

  std::vector<int> flipped_channels(bool across, bool down) const override {
    return across && !down ? layout_.mirror : std::vector<int>();
  }
  bool has_few_levels() const override { return true; }
  void check(const PyramidSpec& spec) const override {
    require(spec.cell > 0, "a pyramid's cell size must be positive, got ", spec.cell);
    require(spec.max_levels >= 0, "max_levels cannot be negative, got ", spec.max_levels);
    check_zoom(spec.zoom, kLeastZoom);
  }
  double finest_cell(const PyramidSpec&) const override { return layout_.stride; }
  std::unique_ptr<Pyramid> pyramid(const ImageView& image, const PyramidSpec& spec,
                                   double zoom) const override {
    return std::make_unique<OutsidePyramid>(image, spec, zoom, *kind_, layout_);
  }

 private:
  std::shared_ptr<const FeatureKind> kind_;
  FeatureSpec layout_;
};

}  // namespace

FeaturesPtr outside_features(const std::string& id, std::shared_ptr<const FeatureKind> kind) {
  require(bool(kind), "the features' loader gave no kind");
  return std::make_shared<OutsideFeatures>(id, kind, checked(kind->spec()));
}

}  // namespace sparselets::detail
