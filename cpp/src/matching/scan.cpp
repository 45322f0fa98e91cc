#include "matching/scan.hpp"

#include "support/parallel.hpp"

namespace sparselets::detail::matching {
namespace {

constexpr double kMostRadius = 31;  // in cells; a wider filter would need too many angles
constexpr double kStep = 1.5;       // cells by which the rim moves from one pose to the next

// What a small image cannot tell apart is left for a larger one to decide: a pose stays if it is
// this close to the best of its neighbours.
constexpr float kTolerance = 0.015f;

// The grid of a level's cells on a template at this pose, with cell (0, 0) on the anchor.
Affine grid_on(Point anchor, double factor, double angle, double scale) {
  return Affine::shift(anchor.x, anchor.y) * Pose{{}, angle, scale / factor}.to_image().inverse();
}

// The centre of the disc of this radius that holds the most variance.
Point richest(const Cells& cells, double radius) {
  const int centre_step = cells.size() / 150 | 1, cell_step = cells.size() / 8000 | 1;
  Point best = cells.points[0];
  double most = 0;
  for (int c = 0; c < cells.size(); c += centre_step) {
    double count = 1e-12, sum = 0, squares = 0;
    for (int i = 0; i < cells.size(); i += cell_step) {
      if (distance(cells.points[i], cells.points[c]) > radius) continue;
      count += cells.weights[i];
      sum += cells.weights[i] * cells.values[i];
      squares += cells.weights[i] * cells.values[i] * cells.values[i];
    }
    if (squares - sum * sum / count <= most) continue;
    most = squares - sum * sum / count;
    best = cells.points[c];
  }
  return best;
}

// The middles of equal parts of a range, which are at most `step` long.
std::vector<double> spread_over(Range range, double step, int multiple = 1) {
  const double span = range.high - range.low;
  const int count = round_up(std::max(int(std::ceil(span / step)), 1), multiple);
  std::vector<double> values;
  for (int i = 0; i < count; ++i) values.push_back(range.low + span * (i + 0.5) / count);
  return values;
}

bool alike(const float* a, const float* b, std::ptrdiff_t size) {
  double difference = 0;
  for (std::ptrdiff_t i = 0; i < size && difference < 2e-3; ++i)
    difference += std::abs(a[i] - b[i]);
  return difference < 2e-3;
}

}  // namespace

ScanPlan::ScanPlan(const Blurred& view, const PoseRange& range, double reduction)
    : factor(reduction), whole_turn(range.whole_turn()) {
  const double scale = std::sqrt(range.scales.low * range.scales.high), cell = factor / scale;
  // Either grid is symmetric, so that a symmetric shape is anchored at its centre.
  Cells own = view.cells(grid_on(cell == 1 ? view.origin() : Point{}, factor, 0, scale));
  if (own.size() == 0) return;
  region = {own.centroid(), kMostRadius * factor / range.scales.high};
  partial = own.radius(region.centre) > region.radius;
  if (partial) region.centre = richest(own, region.radius);
  const int aligned = own.size();
  own = view.cells(grid_on(region.centre, factor, 0, scale), region);
  if (cell == 1 && (!whole_turn || (!partial && 2 * own.size() < aligned))) {
    // At full size, cells are best laid on the template's own pixels, above all on thin lines.
    const Point origin = view.origin();
    region.centre = {origin.x + std::round(region.centre.x - origin.x),
                     origin.y + std::round(region.centre.y - origin.y)};
    own = view.cells(grid_on(region.centre, factor, 0, scale), region);
  }
  if (own.variance() <= 0) return;
  cells = own.sums_with(own.values).count;
  share = view.share(own);

  const double step = kStep / std::max(own.radius(region.centre) / cell, 4.0);
  // Quarter turns let rectangles share their masks.
  angles = whole_turn ? spread_over({0, kTurn}, step, 4) : spread_over(range.angles, step);
  const Range octaves{std::log(range.scales.low), std::log(range.scales.high)};
  for (const double value : spread_over(octaves, step)) scales.push_back(std::exp(value));

  const double turn = (whole_turn ? kTurn : range.angles.high - range.angles.low) / 2;
  const double growth = (octaves.high - octaves.low) / 2;
  for (int corner = 0; corner < 4; ++corner) {
    const double x = corner & 1 ? 1 : -1, y = corner & 2 ? 1 : -1;
    const Point place{region.centre.x + x * cell / 2, region.centre.y + y * cell / 2};
    const Pose error = Pose::placing(region.centre, place, x * turn / double(angles.size()),
                                     std::exp(y * growth / double(scales.size())));
    self_score += view.self_score(own, {error.to_image()}) / 4;
  }
}

Scan::Scan(const Blurred& view, const ScanPlan& plan) : plan_(plan) {
  const int turns = int(plan.angles.size()), count = turns * int(plan.scales.size());
  std::vector<Cells> poses(count);
  const auto grid_of = [&](int pose) {
    return grid_on(plan.region.centre, plan.factor, plan.angles[pose % turns],
                   plan.scales[pose / turns]);
  };
  const auto each_cell = [&](int pose, auto visit) {
    const Affine to_grid = grid_of(pose).inverse();
    for (int i = 0; i < poses[pose].size(); ++i) {
      const Point p = to_grid(poses[pose].points[i]);
      visit(i, int(std::lround(p.y)), int(std::lround(p.x)));
    }
  };
  parallel_for(count, [&](std::size_t i) { poses[i] = view.cells(grid_of(int(i)), plan.region); });
  extent_ = {0, 0, 1, 1};
  for (int pose = 0; pose < count; ++pose) {
    each_cell(pose, [&](int, int y, int x) { extent_ = extent_ | Rect{y, x, y + 1, x + 1}; });
  }

  const std::ptrdiff_t size = extent_.area();
  std::vector<float> templates(count * size), masks, mask(size);
  for (int pose = 0; pose < count; ++pose) {
    const Cells& cells = poses[pose];
    const PairSums sums = cells.sums_with(cells.values);
    const float spread = float(std::sqrt(cells.variance() + 1e-6));
    std::fill(mask.begin(), mask.end(), 0.0f);
    each_cell(pose, [&](int i, int y, int x) {
      const int at = (y - extent_.y0) * extent_.cols() + x - extent_.x0;
      mask[at] = cells.weights[i] / sums.count;
      templates[pose * size + at] = mask[at] * (cells.values[i] - sums.a / sums.count) / spread;
    });
    int same = int(masks.size() / size);
    for (const int back : {1, turns / 4, turns / 2}) {
      if (back < 1 || back > pose) continue;
      const int earlier = mask_of_[pose - back];
      if (alike(mask.data(), &masks[earlier * size], size)) same = earlier;
    }
    if (same * size == std::ptrdiff_t(masks.size())) {
      masks.insert(masks.end(), mask.begin(), mask.end());
    }
    mask_of_.push_back(same);
  }
  templates_ = Bank::exact({count, extent_.rows(), extent_.cols(), 1}, templates.data());
  masks_ = Bank::exact({int(masks.size() / size), extent_.rows(), extent_.cols(), 1}, masks.data());
}

const float* Scan::correlate(const Plane& level, const Rect& places) const {
  thread_local Buffer<> inputs, outputs;
  const Rect read = places.moved(extent_.y0, extent_.x0).read_by(extent_.rows(), extent_.cols());
  float *values = inputs.reserve(2 * read.area()), *squares = values + read.area();
  double sum = 0;
  for (int y = read.y0, i = 0; y < read.y1; ++y) {
    const float* row = level.row(std::clamp(y, 0, level.rows() - 1));
    float row_sum = 0;
    for (int x = read.x0; x < read.x1; ++x) {
      row_sum += values[i++] = row[std::clamp(x, 0, level.cols() - 1)];
    }
    sum += row_sum;
  }
  // Small values keep the rounding of the variances small.
  const float mean = float(sum / double(read.area()));
  for (std::ptrdiff_t i = 0, n = read.area(); i < n; ++i) {
    values[i] -= mean;
    squares[i] = values[i] * values[i];
  }
  const auto map = [&](const float* data) {
    return FeatureView{data, read.rows(), read.cols(), 1, read.cols()};
  };
  const std::ptrdiff_t area = places.area(), poses = mask_of_.size(), masks = masks_->shape().count;
  float* scores = outputs.reserve((poses + 2 * masks) * area);
  float *means = scores + poses * area, *mean_squares = means + masks * area;
  templates_->correlate({map(values)}, {scores});
  masks_->correlate({map(values), map(squares)}, {means, mean_squares});
  for (std::ptrdiff_t pose = 0; pose < poses; ++pose) {
    const std::ptrdiff_t mask = mask_of_[pose] * area;
    kernels().divide_by_spread(scores + pose * area, means + mask, mean_squares + mask, int(area),
                               kFlat);
  }
  return scores;
}

bool Scan::outdone(const float* scores, const Rect& places, int pose, int cell) const {
  const int turns = int(plan_.angles.size()), turn = pose % turns, first = pose - turn;
  const int wrap = plan_.whole_turn ? turns - 1 : 0;
  const float bar = scores[pose * places.area() + cell] + kTolerance;
  for (const int other : {turn > 0 ? pose - 1 : first + wrap,
                          turn < turns - 1 ? pose + 1 : pose - wrap, pose - turns, pose + turns}) {
    if (other < 0 || other >= int(mask_of_.size())) continue;
    const float* middle = scores + other * places.area() + cell;
    for (const float* row : {middle, middle - places.cols(), middle + places.cols()}) {
      if (std::max({row[-1], row[0], row[1]}) > bar) return true;
    }
  }
  return false;
}

std::vector<Candidate> Scan::run(const Plane& level, double threshold,
                                 const std::function<bool(Candidate&)>& check) const {
  // With its rim of one cell, a tile reads a square that suits the bank's Fourier transforms.
  const int side = std::max(extent_.rows(), extent_.cols()) > 20 ? 128 : 64;
  const auto tiles = Rect{0, 0, level.rows(), level.cols()}.split(side - extent_.rows() - 1,
                                                                  side - extent_.cols() - 1);
  const Affine to_image = level.to_pixels().inverse();
  const int turns = int(plan_.angles.size());
  const float floor = float(plan_.floor(threshold));
  std::vector<std::vector<Candidate>> found(tiles.size());
  parallel_for(tiles.size(), [&](std::size_t tile) {
    const Rect places = tiles[tile].grown(1, 1);
    const float* scores = correlate(level, places);
    const int cols = places.cols(), inner = int(places.area()) - 2 * cols - 2;
    std::vector<int> crests(inner);
    for (int pose = 0; pose < int(mask_of_.size()); ++pose) {
      checkpoint();
      const int count = kernels().list_crests(scores + pose * places.area() + cols + 1, cols, inner,
                                              floor, kTolerance, crests.data());
      for (int i = 0; i < count; ++i) {
        const int cell = crests[i] + cols + 1;
        const int y = places.y0 + cell / cols, x = places.x0 + cell % cols;
        if (!tiles[tile].contains(y, x) || outdone(scores, places, pose, cell)) continue;
        Candidate candidate{Pose::placing(plan_.region.centre, to_image({x + 0.5, y + 0.5}),
                                          plan_.angles[pose % turns], plan_.scales[pose / turns])};
        if (check(candidate)) found[tile].push_back(candidate);
      }
    }
  });
  std::vector<Candidate> all;
  for (const auto& some : found) all.insert(all.end(), some.begin(), some.end());
  return all;
}

}  // namespace sparselets::detail::matching
