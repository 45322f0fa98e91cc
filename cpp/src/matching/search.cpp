#include "matching/search.hpp"

#include <set>

#include "support/check.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail::matching {
namespace {

constexpr double kLeastCells = 40;                   // of a template in a scan
constexpr int kFewPoints = 320, kManyPoints = 4096;  // of most fits, and of the last

// The factors to try for the scanned level, from the largest that leaves enough cells down to 1.
std::vector<double> factors_for(double area) {
  std::vector<double> factors = {1, 1.5};
  for (double octave = 2; octave * octave * kLeastCells <= area; octave *= 2) {
    for (const double part : {1.0, 1.25, 1.5}) factors.push_back(octave * part);
  }
  return {factors.rbegin(), factors.rend()};
}

// Whether copies would stand out from the background in this scan. The more cells it has, the
// lower are the scores that come about by chance.
bool tells_apart(const ScanPlan& plan) {
  // Near full size a scan costs so much that it pays to put up with more false leads.
  const double least = plan.factor > 2.5 ? 0.2 : 0.13;
  return plan.cells >= kLeastCells &&
         plan.floor(MatchOptions().threshold) >= std::max(3.4 / std::sqrt(plan.cells), least);
}

// Keeps the best of the candidates that have come to the same pose.
std::vector<Candidate> distinct(std::vector<Candidate> candidates, const Fit& fit) {
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.score > b.score; });
  std::set<std::array<std::int64_t, 4>> bins;
  std::vector<Candidate> kept;
  for (const Candidate& candidate : candidates) {
    if (bins.insert(fit.bin(candidate.pose)).second) kept.push_back(candidate);
  }
  return kept;
}

}  // namespace

Pyramid Pyramid::reaching(double factor, const Mix& mix) {
  // Two halvings smooth away what averaging squares leaves of fine textures, and the last fit must
  // start from a level that is not too small.
  Pyramid pyramid{mix, factor};
  for (; pyramid.base >= 2 && (pyramid.top < 2 || pyramid.base > 8); ++pyramid.top) {
    pyramid.base /= 2;
  }
  return pyramid;
}

double Pyramid::blur(int level) const {
  const double averaging = (base * base - (base == std::floor(base))) / 12;
  return std::sqrt(averaging + (factor(level) * factor(level) - base * base) / 4);
}

void Pyramid::build(const ImageView& image, std::vector<Plane>& levels) const {
  if (levels.empty()) levels.push_back(reduced(image, mix, base));
  while (int(levels.size()) <= top) levels.push_back(levels.back().halved());
}

Search::Search(const Pattern& pattern, const PoseRange& range, Range scales) {
  const double scale = std::sqrt(scales.low * scales.high);
  const auto view_of = [&](int level) {
    const double blur = level < 0 ? 0 : pyramid_.blur(level) / scale;
    const double shrinking = std::max(1 / (scale * scale) - 1, 0.0) / 12;
    return Blurred(pattern, std::max(std::sqrt(blur * blur + shrinking), kSharp), 1 / scale);
  };
  for (const double factor : factors_for(pattern.area * scale * scale)) {
    pyramid_ = Pyramid::reaching(factor, pattern.mix);
    const Blurred view = view_of(pyramid_.top);
    const ScanPlan plan(view, {range.angles, scales}, factor);
    if (factor > 1 && !tells_apart(plan)) continue;
    require(plan.cells > 0, "it is too thin or too plain to be found at scale ", scale);
    scan_.emplace(view, plan);
    FitPlan fit{factor / scale, kFewPoints};
    fit.region = plan.region;
    stages_.push_back({pyramid_.top, Fit(view, fit, range)});
    fit.region = {};
    if (plan.partial) stages_.push_back({pyramid_.top, Fit(view, fit, range)});
    break;
  }
  for (int level = pyramid_.top - 1; level >= 0; --level) {
    const double factor = pyramid_.factor(level);
    if (factor < 1.75 * std::max(scale, 1.0)) break;
    stages_.push_back({level, Fit(view_of(level), {factor / scale, kFewPoints}, range)});
  }
  const double cell = std::max(std::round(1 / scale), 1.0);
  const int level = pyramid_.base == 1 ? 0 : -1;
  const Blurred view = view_of(-1);
  if (pyramid_.factor(pyramid_.top) > 1) {
    stages_.push_back({level, Fit(view, {cell, kFewPoints}, range)});
  }
  stages_.push_back({level, Fit(view, {cell, kManyPoints, {}, true}, range)});
}

std::vector<Candidate> Search::run(const ImageView& image, const std::vector<Plane>& levels,
                                   double threshold) const {
  const Box frame{0, 0, double(image.cols), double(image.rows)};
  std::vector<Candidate> candidates;
  for (const Stage& stage : stages_) {
    const Sampler sampler = [&](const Points& points, const Affine& map, const Samples& out) {
      if (stage.level < 0) return sample(image, pyramid_.mix, points, map, out);
      levels[stage.level].sample(points, points.size(), map, out);
    };
    const auto refine = [&](Candidate& c) {
      return stage.fit.refine(c, sampler, frame, threshold);
    };
    if (&stage == &stages_.front()) {
      candidates = scan_->run(levels[pyramid_.top], threshold, refine);
    } else {
      keep_if(candidates, refine);
    }
    candidates = distinct(std::move(candidates), stage.fit);
  }
  return candidates;
}

void keep_if(std::vector<Candidate>& candidates, const std::function<bool(Candidate&)>& check) {
  std::vector<char> passed(candidates.size());
  parallel_for(candidates.size(), [&](std::size_t i) { passed[i] = check(candidates[i]); });
  std::size_t count = 0;
  for (std::size_t i = 0; i < passed.size(); ++i) {
    if (passed[i]) candidates[count++] = candidates[i];
  }
  candidates.resize(count);
}

}  // namespace sparselets::detail::matching
