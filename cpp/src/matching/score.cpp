#include "matching/score.hpp"

#include <numeric>

namespace sparselets::detail::matching {
namespace {

constexpr double kMostOutside = 0.1;  // of a shape

// A pixel counts fully if the shape covers it, and not at all below this share.
constexpr float kLeastCovered = 0.9f;

struct Sums {
  double count = 0, a = 0, b = 0, aa = 0, ab = 0, bb = 0;

  void add(const PairSums& s) {
    *this = {count + s.count, a + s.a, b + s.b, aa + s.aa, ab + s.ab, bb + s.bb};
  }
};

// Narrows a span of x to where start + slope * x lies within +-limit.
Range narrowed(Range span, double start, double slope, double limit) {
  if (std::abs(slope) < 1e-9) return std::abs(start) <= limit ? span : Range{1, 0};
  const double a = (-limit - start) / slope, b = (limit - start) / slope;
  return {std::max(span.low, std::min(a, b)), std::min(span.high, std::max(a, b))};
}

}  // namespace

Scorer::Scorer(const Pattern& pattern, double scale) {
  // Each pixel of a much smaller copy is the mean of several of the template's.
  const double deviation = scale < 0.7 ? std::sqrt((1 / (scale * scale) - 1) / 12) : kSharp;
  coverage_ = pattern.mask.blurred(deviation);
  fullest_ = coverage_.highest();
  const int rows = pattern.mask.rows(), cols = pattern.mask.cols();
  solid_ = deviation == kSharp && pattern.area == double(rows) * cols;
  const double inset = solid_ ? kLeastCovered / 2 : 0;
  limit_ = {0.5 * cols - inset, 0.5 * rows - inset};
  for (const Plane& channel : pattern.channels) {
    channels_.push_back(blurred_within(channel, coverage_, deviation));
  }
}

void Scorer::weigh(const Points& line, int count, const Affine& map, float* weights) const {
  if (solid_) {
    std::fill_n(weights, count, 1.0f);
    return;
  }
  coverage_.sample(line, count, map, {weights});
  const float least = kLeastCovered * fullest_, gain = 1 / (fullest_ - least);
  for (int x = 0; x < count; ++x) weights[x] = gain * std::max(weights[x] - least, 0.0f);
}

double Scorer::score(const ImageView& image, const Resize& whole, const Shape& shape,
                     const Pose& pose) const {
  thread_local Buffer<> memory;
  const Affine to_template = pose.to_image().inverse();
  const Box box = shape.bounds(pose.to_image());
  Points line;
  for (int x = 0; x < box.x2 - box.x1 + 2; ++x) line.add({double(x), 0});
  std::vector<float> weights = floats_for(line.size()), own = weights, seen = weights;
  std::vector<Sums> sums(channels_.size());
  double outside = 0;
  for (int y = int(std::floor(box.y1)); y < box.y2; ++y) {
    const Point start = to_template({0, y + 0.5});
    const Range span = narrowed(narrowed({box.x1, box.x2}, start.x, to_template.xx, limit_.x),
                                start.y, to_template.yx, limit_.y);
    if (span.low >= span.high) continue;
    const Rect row{y, int(std::ceil(span.low - 0.5)), y + 1, int(std::floor(span.high + 0.5))};
    const Rect visible = row & whole.all();
    const auto map_of = [&](const Rect& part) {
      return to_template * Affine::shift(part.x0 + 0.5, y + 0.5);
    };
    if (visible.area() < row.area()) {
      weigh(line, row.cols(), map_of(row), weights.data());
      outside += std::accumulate(weights.begin(), weights.begin() + row.cols(), 0.0);
    }
    if (visible.empty()) continue;
    const Affine map = map_of(visible);
    weigh(line, visible.cols(), map, weights.data());
    if (visible.area() < row.area()) {
      outside -= std::accumulate(weights.begin(), weights.begin() + visible.cols(), 0.0);
    }
    const Patch patch = whole(image, visible, memory);
    for (std::size_t c = 0; c < channels_.size(); ++c) {
      Mix mix = channels_.size() == 1 ? kLuma : Mix{};
      if (channels_.size() > 1) mix[c] = 1;
      mix_row(patch, y, mix, seen.data());
      for (int x = 0, n = visible.cols(); x < n; ++x) seen[x] -= 128;
      channels_[c].sample(line, visible.cols(), map, {own.data()});
      sums[c].add(kernels().sum_pairs(weights.data(), own.data(), seen.data(), visible.cols()));
    }
  }
  const double count = sums[0].count;
  if (outside >= kMostOutside * (count + outside)) return 0;
  double own_variance = 0, seen_variance = 0, covariance = 0;
  for (const Sums& s : sums) {
    own_variance += (s.aa - s.a * s.a / count) / count;
    seen_variance += (s.bb - s.b * s.b / count) / count;
    covariance += (s.ab - s.a * s.b / count) / count;
  }
  if (own_variance <= 1e-3 || seen_variance <= kFlat) return 0;
  return std::min(covariance / std::sqrt(own_variance * seen_variance), 1.0);
}

}  // namespace sparselets::detail::matching
