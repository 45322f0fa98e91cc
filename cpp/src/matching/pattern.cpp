#include "matching/pattern.hpp"

namespace sparselets::detail::matching {
namespace {

constexpr float kThird = 1.0f / 3;
constexpr Mix kBrightness = {kThird, kThird, kThird};
constexpr Mix kColours[] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
constexpr Mix kContrasts[] = {{0.5f, -0.5f, 0}, {0.5f, 0, -0.5f}, {0, 0.5f, -0.5f}};

struct Channel {
  Plane plane;
  double variance = 0;
};

Channel centred(const ImageView& image, const Shape& shape, const Mix& mix) {
  const Plane &mask = shape.mask(), values = reduced(image, mix, 1);
  double sum = 0;
  for (int y = 0; y < mask.rows(); ++y) {
    const float* row = values.row(y);
    sum += kernels().sum_pairs(mask.row(y), row, row, mask.cols()).a;
  }
  const float mean = float(sum / shape.area());
  Channel out{Plane(mask.rows(), mask.cols(), mask.to_pixels())};
  for (int y = 0; y < mask.rows(); ++y) {
    const float *from = values.row(y), *kept = mask.row(y);
    float* row = out.plane.row(y);
    for (int x = 0, cols = mask.cols(); x < cols; ++x) row[x] = kept[x] * (from[x] - mean);
    out.variance += kernels().sum_pairs(kept, row, row, mask.cols()).aa / shape.area();
  }
  return out;
}

}  // namespace

Pattern::Pattern(const ImageView& image, const Shape& shape, bool colour)
    : mask(shape.mask()), area(shape.area()) {
  if (!colour) {
    const Channel grey = centred(image, shape, mix);
    channels = {mixed = grey.plane};
    variance = grey.variance;
    return;
  }
  double total = 1e-12;
  for (const Mix& one : kColours) {
    const Channel channel = centred(image, shape, one);
    channels.push_back(channel.plane);
    total += channel.variance;
  }
  const auto consider = [&](const Mix& other) {
    const Channel channel = centred(image, shape, other);
    const double length = other[0] * other[0] + other[1] * other[1] + other[2] * other[2];
    if (channel.variance / length / total < share) return;
    mix = other;
    mixed = channel.plane;
    variance = channel.variance;
    share = channel.variance / length / total;
  };
  share = 0;
  consider(kBrightness);
  if (share >= 0.5) return;
  for (const Mix& one : kColours) consider(one);
  for (const Mix& contrast : kContrasts) consider(contrast);
}

Plane blurred_within(const Plane& values, const Plane& coverage, double deviation) {
  const Plane out = values.blurred(deviation);
  for (int y = 0; y < out.rows(); ++y) {
    const float* covered = coverage.row(y);
    float* row = out.row(y);
    for (int x = 0, cols = out.cols(); x < cols; ++x) row[x] /= covered[x] + 1e-12f;
  }
  return out;
}

void Cells::add(Point point, float value, float weight) {
  const int i = size();
  points.add(point);
  values.resize(round_up(i + 1, kMostLanes));
  weights.resize(values.size());
  values[i] = value;
  weights[i] = weight;
}

PairSums Cells::sums_with(const std::vector<float>& others) const {
  return kernels().sum_pairs(weights.data(), values.data(), others.data(), size());
}

double Cells::variance() const {
  const PairSums s = sums_with(values);
  return s.count > 0 ? std::max(s.aa - s.a * s.a / s.count, 0.0f) / s.count : 0;
}

Point Cells::centroid() const {
  double x = 0, y = 0, total = 0;
  for (int i = 0; i < size(); ++i) {
    x += weights[i] * points[i].x;
    y += weights[i] * points[i].y;
    total += weights[i];
  }
  return {x / total, y / total};
}

double Cells::radius(Point around) const {
  double radius = 0;
  for (int i = 0; i < size(); ++i) radius = std::max(radius, distance(points[i], around));
  return radius;
}

Blurred::Blurred(const Pattern& pattern, double deviation, double pixel)
    : variance_(pattern.variance / pattern.share) {
  // Even at full size, the pixels on a copy's outline are part background.
  const double rim = std::hypot(deviation, 0.5 * std::max(pixel, 1.0));
  values_ = blurred_within(pattern.mixed, pattern.mask.blurred(deviation), deviation);
  coverage_ = pattern.mask.blurred(rim);
  fullest_ = coverage_.highest();
  const double x = 0.5 * pattern.mask.cols(), y = 0.5 * pattern.mask.rows();
  bounds_ = {-x, -y, x, y};
}

Cells Blurred::cells(const Affine& grid, const Region& region) const {
  const Point c = region.centre;
  const Box box{
      std::max(bounds_.x1, c.x - region.radius), std::max(bounds_.y1, c.y - region.radius),
      std::min(bounds_.x2, c.x + region.radius), std::min(bounds_.y2, c.y + region.radius)};
  const Affine to_grid = grid.inverse();
  Rect rect;
  for (const Point corner :
       {Point{box.x1, box.y1}, {box.x2, box.y1}, {box.x1, box.y2}, {box.x2, box.y2}}) {
    const Point p = to_grid(corner);
    const int x = int(std::floor(p.x)), y = int(std::floor(p.y));
    rect = rect | Rect{y, x, y + 1, x + 1};
  }
  Points line;
  for (int x = rect.x0; x < rect.x1; ++x) line.add({double(x), 0});
  Cells cells;
  for (int y = rect.y0; y < rect.y1; ++y) {
    const Affine map = grid * Affine::shift(0, y);
    const auto covered = coverage_.sample(line, map), values = values_.sample(line, map);
    for (int i = 0; i < line.size(); ++i) {
      // The 16th power of the coverage: a cell that is one twentieth background counts half.
      float weight = covered[i] / fullest_;
      for (int squaring = 0; squaring < 4 && weight > 0.02f; ++squaring) weight *= weight;
      const Point point = map(line[i]);
      if (weight > 0.02f && distance(point, c) <= region.radius)
        cells.add(point, values[i], weight);
    }
  }
  return cells;
}

double Blurred::self_score(const Cells& cells, const std::vector<Affine>& errors) const {
  constexpr float kGround = 120;  // grey levels from the template's mean
  std::vector<float> own = floats_for(cells.size()), bare = own, seen = own;
  for (const Affine& error : errors) {
    const auto values = values_.sample(cells.points, error);
    const auto covered = coverage_.sample(cells.points, error);
    for (int i = 0; i < cells.size(); ++i) {
      own[i] += covered[i] * values[i] / float(errors.size());
      bare[i] += (1 - covered[i]) / float(errors.size());
    }
  }
  double lowest = 1;
  for (const float ground : {-kGround, kGround}) {
    for (int i = 0; i < cells.size(); ++i) seen[i] = own[i] + bare[i] * ground;
    const PairSums s = cells.sums_with(seen);
    const double spreads = double(s.aa - s.a * s.a / s.count) * (s.bb - s.b * s.b / s.count);
    lowest = std::min(lowest, spreads > 0 ? (s.ab - s.a * s.b / s.count) / std::sqrt(spreads) : 0);
  }
  return std::max(lowest, 0.0);
}

double Blurred::share(const Cells& cells) const {
  return std::min(cells.variance() / variance_, 1.0);
}

}  // namespace sparselets::detail::matching
