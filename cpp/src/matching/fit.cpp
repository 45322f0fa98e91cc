#include "matching/fit.hpp"

#include <Eigen/Core>
#include <Eigen/LU>

namespace sparselets::detail::matching {
namespace {

// A change of pose: across, down, angle and scale, each as the template's pixels by which it moves
// the rim.
using Vector = Eigen::Vector4d;
using Matrix = Eigen::Matrix4d;
constexpr int kAngle = 2, kScale = 3;

constexpr int kMostSteps = 10;
constexpr double kLongestStep = 1.5;  // in cells
constexpr double kMargin = 0.02;      // of score, for a pose that is not yet at its peak

struct Slopes {
  std::vector<float> x, y;
};

Slopes slopes_at(const Plane& plane, const Points& points, double cell) {
  const auto along = [&](double x, double y) {
    std::vector<float> ahead = plane.sample(points, Affine::shift(x * cell / 2, y * cell / 2));
    const auto behind = plane.sample(points, Affine::shift(-x * cell / 2, -y * cell / 2));
    for (std::size_t i = 0; i < ahead.size(); ++i) ahead[i] = (ahead[i] - behind[i]) / float(cell);
    return ahead;
  };
  return {along(1, 0), along(0, 1)};
}

// About `count` of the cells, weighted to stand for them all. Half are drawn evenly, and half by
// their slope, so that a small mark on a plain part is not lost.
Cells thinned(const Cells& cells, const Slopes& slopes, int count) {
  std::vector<float> steepness(cells.size());
  double total = 1e-9;
  for (int i = 0; i < cells.size(); ++i) {
    total += steepness[i] = std::abs(slopes.x[i]) + std::abs(slopes.y[i]);
  }
  Cells kept;
  std::uint32_t random = 1;
  for (int i = 0; i < cells.size(); ++i) {
    const double chance = std::min(0.5 * count * (1.0 / cells.size() + steepness[i] / total), 1.0);
    random = random * 1664525 + 1013904223;
    if (random * 0x1p-32 >= chance) continue;
    kept.add(cells.points[i], cells.values[i], float(cells.weights[i] / chance));
  }
  return kept;
}

Vector vector_of(const float* values) { return Eigen::Vector4f::Map(values).cast<double>(); }

// The best change that keeps the angle and the scale from leaving their ranges.
Vector solve(Matrix curvature, Vector pull, const Pose& pose, const PoseRange& range) {
  // Damping keeps a pose still in the directions that change nothing, such as a disc's angle.
  curvature.diagonal().array() += 1e-3 * curvature.trace() + 1e-12;
  const auto hold = [&](int axis) {
    curvature.row(axis).setZero();
    curvature.col(axis).setZero();
    curvature(axis, axis) = 1;
    pull[axis] = 0;
  };
  if (range.angles.low == range.angles.high) hold(kAngle);
  if (range.scales.low == range.scales.high) hold(kScale);
  const Vector change = curvature.inverse() * pull;
  const auto blocked = [&](int axis, double value, Range ends) {
    return (change[axis] > 0 && value >= ends.high) || (change[axis] < 0 && value <= ends.low);
  };
  const bool angle = !range.whole_turn() && blocked(kAngle, pose.angle, range.angles);
  const bool scale = blocked(kScale, pose.scale, range.scales);
  if (angle) hold(kAngle);
  if (scale) hold(kScale);
  return angle || scale ? curvature.inverse() * pull : change;
}

}  // namespace

struct Fit::Step {
  double score = 0;  // before it
  double gain = 0;   // that is expected of it
  Vector change = Vector::Zero();
};

Fit::Fit(const Blurred& view, const FitPlan& plan, const PoseRange& range)
    : range_(range), plan_(plan) {
  const double cell = plan.cell, half = cell / 2;
  Cells cells = view.cells({cell, 0, view.origin().x, 0, cell, view.origin().y}, plan.region);
  if (cells.size() > 1.5 * plan.most_points) {
    cells = thinned(cells, slopes_at(view.values(), cells.points, cell), plan.most_points);
    sampling_error_ = 1 / std::sqrt(plan.most_points);
  }
  if (cells.variance() <= 0) return;
  share_ = view.share(cells);
  self_score_ = view.self_score(cells, {Affine::shift(-half, -half), Affine::shift(-half, half),
                                        Affine::shift(half, -half), Affine::shift(half, half)});
  pivot_ = cells.centroid();
  radius_ = std::max(cells.radius(pivot_), cell);
  const PairSums sums = cells.sums_with(cells.values);
  const float mean = sums.a / sums.count, spread = float(std::sqrt(cells.variance()));
  Slopes slopes = slopes_at(view.values(), cells.points, cell);
  for (int i = 0; i < cells.size(); ++i) {
    cells_.add({cells.points[i].x - pivot_.x, cells.points[i].y - pivot_.y},
               (cells.values[i] - mean) / spread, cells.weights[i] / sums.count);
    slopes.x[i] /= spread;
    slopes.y[i] /= spread;
  }
  across_ = std::move(slopes.x);
  down_ = std::move(slopes.y);
}

void Fit::fill_outside(const Affine& map, const Box& frame, float* values) const {
  const double reach = radius_ * std::hypot(map.xx, map.xy);
  const auto inside = [&](Point p, double margin) {
    return p.x >= frame.x1 + margin && p.x <= frame.x2 - margin && p.y >= frame.y1 + margin &&
           p.y <= frame.y2 - margin;
  };
  if (inside(map({}), reach + 0.5)) return;
  std::vector<float> weights = cells_.weights;
  for (int i = 0; i < cells_.size(); ++i) weights[i] *= inside(map(cells_.points[i]), 0.25);
  const PairSums s =
      kernels().sum_pairs(weights.data(), cells_.values.data(), values, cells_.size());
  if (s.count < 0.5f) return;
  const float gain = (s.ab - s.a * s.b / s.count) / (s.aa - s.a * s.a / s.count + 1e-4f);
  for (int i = 0; i < cells_.size(); ++i) {
    if (weights[i] == 0) values[i] = s.b / s.count + gain * (cells_.values[i] - s.a / s.count);
  }
}

Fit::Step Fit::measure(const Pose& pose, const Sampler& sample, const Box& frame) const {
  thread_local Buffer<> memory;
  const std::size_t padded = cells_.values.size();
  float* values = memory.reserve(3 * padded);
  const Samples seen{values, values + padded, values + 2 * padded};
  const Affine map = pose.to_image();
  sample(cells_.points, map, seen);
  if (plan_.last) fill_outside(map, frame, values);
  const MappedPoints points = cells_.points.mapped({}, cells_.size());
  const FitSums sums =
      kernels().sum_fit({points.x, points.y, cells_.weights.data(), cells_.values.data(), values,
                         plan_.last ? across_.data() : seen.across,
                         plan_.last ? down_.data() : seen.down, points.count, float(1 / radius_)});
  const double variance = sums.squares - double(sums.mean) * sums.mean, product = sums.product;
  if (variance <= kFlat || product <= 0) return {};

  // The covariances of the image's derivatives: with the template, with the image, and among them.
  const double contrast = plan_.last ? product : 1;
  const Vector means = contrast * vector_of(sums.slopes);
  const Vector own = contrast * vector_of(sums.slopes_own);
  const Vector image = contrast * vector_of(sums.slopes_seen) - sums.mean * means;
  Matrix among;
  for (int i = 0, k = 0; i < 4; ++i) {
    for (int j = 0; j <= i; ++j) {
      among(i, j) = among(j, i) = contrast * contrast * sums.slope_pairs[k++] - means[i] * means[j];
    }
  }
  // Either way, the derivatives lose what a change of contrast could explain as well.
  const Vector along = plan_.last ? own : image / std::sqrt(variance);
  const Vector pull = (plan_.last ? product : variance / product) * own - image;
  Step step{product / std::sqrt(variance)};
  step.change = solve(among - along * along.transpose(), pull, pose, range_);
  if (!step.change.allFinite()) step.change.setZero();
  step.gain = 0.5 * step.score * std::max(pull.dot(step.change), 0.0) / variance;
  return step;
}

Pose Fit::moved(const Pose& pose, const Step& step, double share) const {
  const Vector change = share * step.change;
  const double angle = pose.angle + change[kAngle] / radius_;
  const double scale = pose.scale * (1 + change[kScale] / radius_);
  return {pose.to_image()({change[0], change[1]}),
          range_.whole_turn() ? angle : std::clamp(angle, range_.angles.low, range_.angles.high),
          std::clamp(scale, range_.scales.low, range_.scales.high)};
}

bool Fit::refine(Candidate& candidate, const Sampler& sample, const Box& frame,
                 double threshold) const {
  if (cells_.size() == 0) return true;
  const double expected = self_score_ * expected_score(threshold, share_);
  const double margin = plan_.last ? 0 : kMargin;
  const double floor = expected - margin - 2 * sampling_error_ * (1 - expected * expected);
  Pose pose = candidate.pose;
  pose.centre = pose.to_image()(pivot_);
  Step step = measure(pose, sample, frame);
  // The last fit may lower the score: a sample between four pixels has a quarter of their noise.
  const double first = step.score, lowest = std::max(1 - 4 * (1 - first), first - 0.25) - 1e-3;
  double trust = 1;
  for (int i = 0; i < kMostSteps && trust > 0.2; ++i) {
    // Far from a peak, several steps bring more than the first promises.
    const double hope = step.score + 4 * step.gain + 2.5 * margin / (i + 1);
    if (step.score <= 0 || std::max(first, hope) < floor) return false;
    const double length = step.change.norm() + 1e-12;
    const double share = std::min(trust, kLongestStep * plan_.cell / length);
    const Pose next = moved(pose, step, share);
    const double loss = 1 - step.score, cells = share * length / plan_.cell;
    if (!plan_.last && step.gain < 0.01 * loss + 1e-4) break;
    if (plan_.last && (cells < 0.01 || (cells < 0.2 && step.gain < 0.002 * loss))) {
      pose = next;
      break;
    }
    const Step after = measure(next, sample, frame);
    if (after.score < (plan_.last ? lowest : step.score)) {
      trust = share / 2;
      continue;
    }
    // A step that leaves much of the way to go was too short, and one that must be undone too long.
    const double left = after.change.dot(step.change) / (length * length);
    trust = std::clamp(share / std::max(1 - left, 0.33), 0.25, 4.0);
    pose = next;
    step = after;
  }
  if (step.score < first - 0.002) candidate.fallback = candidate.pose;
  candidate.pose = Pose::placing(pivot_, pose.centre, pose.angle, pose.scale);
  candidate.score = std::max(first, step.score);
  return std::max(first, step.score) >= floor;
}

std::array<std::int64_t, 4> Fit::bin(const Pose& pose) const {
  const Point place = pose.to_image()(pivot_);
  const double size = 0.7 * plan_.cell, side = size * range_.scales.low;
  const double angle = pose.angle - kTurn * std::floor(pose.angle / kTurn);
  return {std::llround(place.y / side), std::llround(place.x / side),
          std::llround(angle * radius_ / size),
          std::llround(std::log(pose.scale) * radius_ / size)};
}

}  // namespace sparselets::detail::matching
