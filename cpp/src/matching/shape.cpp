#include "matching/shape.hpp"

#include <limits>

namespace sparselets::detail::matching {

Shape::Shape(const Template& given) {
  constexpr int kProbes = 400;
  const int rows = given.image.rows, cols = given.image.cols;
  const double left = -0.5 * cols, top = -0.5 * rows;
  mask_ = Plane(rows, cols, Affine::shift(-left, -top));
  std::vector<int> kept;
  for (int y = 0; y < rows; ++y) {
    const std::size_t before = kept.size();
    for (int x = 0; x < cols; ++x) {
      if (given.mask && !given.mask[y * cols + x]) continue;
      mask_.row(y)[x] = 1;
      kept.push_back(y * cols + x);
    }
    if (kept.size() == before) continue;
    for (const int x : {kept[before] % cols, kept.back() % cols + 1}) {
      rim_.insert(rim_.end(), {{left + x, top + y}, {left + x, top + y + 1}});
    }
  }
  area_ = double(kept.size());
  if (kept.empty()) return;
  // Steps of the golden ratio never fall in with the rows.
  for (int i = 0; i < kProbes; ++i) {
    const double part = (i + std::fmod(i * 0.6180339887, 1.0)) / kProbes;
    const int pixel = kept[std::size_t(part * area_)];
    probes_.push_back({left + pixel % cols + 0.5, top + pixel / cols + 0.5});
  }
  const Box box = bounds({});
  middle_ = {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2};
  for (const Point& point : rim_) radius_ = std::max(radius_, distance(point, middle_));
}

std::array<Point, 4> Shape::corners() const {
  const double x = 0.5 * mask_.cols(), y = 0.5 * mask_.rows();
  return {{{-x, -y}, {x, -y}, {x, y}, {-x, y}}};
}

Box Shape::bounds(const Affine& map) const {
  constexpr double kFar = std::numeric_limits<double>::infinity();
  Box box{kFar, kFar, -kFar, -kFar};
  for (const Point& point : rim_) {
    const Point p = map(point);
    box = {std::min(box.x1, p.x), std::min(box.y1, p.y), std::max(box.x2, p.x),
           std::max(box.y2, p.y)};
  }
  return box;
}

bool Shape::fits(int rows, int cols, const PoseRange& range) const {
  const double span = std::min(range.angles.high - range.angles.low, kTurn);
  const int steps = int(std::ceil(span / (0.25 * kDegree)));
  for (int i = 0; i <= steps; ++i) {
    const double angle = range.angles.low + span * i / std::max(steps, 1);
    const Box box = bounds(Pose{{}, angle, range.scales.low}.to_image());
    const double slack = 0.5 + (steps ? 0.25 * kDegree * radius_ * range.scales.low : 0);
    if (box.x2 - box.x1 <= cols + slack && box.y2 - box.y1 <= rows + slack) return true;
  }
  return false;
}

double Shape::share_in(const Shape& other, const Affine& map) const {
  const Plane& mask = other.mask_;
  const Affine to_pixels = mask.to_pixels() * map;
  double inside = 0;
  for (const Point& probe : probes_) {
    const Point p = to_pixels(probe);
    if (p.x < 0 || p.y < 0 || p.x >= mask.cols() || p.y >= mask.rows()) continue;
    inside += mask.row(int(p.y))[int(p.x)];
  }
  return inside / double(probes_.size());
}

}  // namespace sparselets::detail::matching
