#include "detection/propose/nested.hpp"

#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

// Rescoring tries only the moves that these peaks could pay for. Estimates fall furthest short on
// the parts of objects, so the peaks rise with the `strength` of the best candidate, from 0 to 1.
void keep_peaks(const Plan& plan, const SearchSettings& settings, const Estimator& estimator,
                double strength, Tile& tile) {
  for (const ChildPlan& child : estimator.plan().children) {
    const Edge& e = plan.grammar.edges[child.edge];
    if (e.rigid()) continue;
    const EdgePlan& moves = plan.edges[child.edge];
    const double least_cost = e.y.cost(moves.y.cheapest) + e.x.cost(moves.x.cheapest);
    const double peak = estimator.peak(child, 1 + settings.peak_stretch * strength);
    float& kept = tile.peak(e.target, e.octaves);
    const auto own = float(peak + least_cost + settings.error_deviations * child.error);
    kept = std::isinf(kept) ? own : std::max(kept, own);  // rules may share a filter
  }
}

void prefetch(const ChildPlan& child) {
  const std::vector<std::int8_t>& weights = child.filter->bytes.weights;
  for (std::size_t i = 0; i < weights.size(); i += kByteLine) __builtin_prefetch(&weights[i]);
}

// False, and nothing is added, if so many positions pass that a scan would cost less.
bool add_class(Search& s, int index, const Choice& choice, Estimator& estimator, Screen& screen,
               DetectProfile& profile) {
  Tile& tile = s.tiles[index];
  const int model = choice.model;
  const SearchSettings& settings = s.plan.settings[model];
  const OperatingPoint& point = settings.points[choice.point];
  const Span<Rule> components = s.plan.grammar.components(model);
  // Bytes saturate, so very high scores are looked for among merely rare estimates.
  const double threshold = std::min(s.threshold(model), point.thresholds.back());
  const double weakness = point.weakness(threshold);
  const double allowance = point.allowance - weakness * point.allowance_discount;
  const double affordable = most_candidates(s.plan, choice, threshold, s.cells(tile));
  const std::size_t before = tile.candidates.size();
  thread_local std::vector<Screened> left;
  for (int component = 0, total = 0; component < components.size(); ++component) {
    checkpoint();
    estimator.estimate(choice, component);
    if (estimator.positions().empty()) continue;
    const double bias = estimator.bias(), cut = threshold - bias;
    const double offset = point.offsets[component] - weakness * point.offset_discount;
    estimator.find_above((cut - offset) / point.gain, left);
    if (left.empty()) continue;
    total += int(left.size());
    // The first components foretell the rest, so a flood is given up before much is spent on it.
    if (total > affordable * (component + 2) / (components.size() + 1)) {
      tile.candidates.resize(before);
      return false;
    }
    const auto barred = [&](auto& p) {
      return !s.obeys(model, components[component], tile.level, p.y, p.x);
    };
    left.erase(std::remove_if(left.begin(), left.end(), barred), left.end());
    for (Screened& p : left)
      p.shortfall = std::max(point.gain * p.score + offset - p.score - allowance, 0.0);
    profile.candidates += left.size();
    screen_estimates(estimator, screen, point.radius, cut - allowance, left);
    double best = kNoScore;
    for (const Screened& p : left) {
      const double most = settings.inflated(p.score + allowance, cut) + bias;
      if (!(most > s.threshold(model))) continue;
      best = std::max(best, most);
      tile.candidates.push_back({float(most), float(estimator.at(p.y, p.x) + bias), model,
                                 s.plan.grammar.number(components[component]), index, p.y, p.x,
                                 Stage::kScreened});
    }
    if (best > kNoScore) keep_peaks(s.plan, settings, estimator, 1 - point.weakness(best), tile);
    profile.selection += estimator.lap();
  }
  return true;
}

}  // namespace

// A child at a time for all positions, so that its filter and its planes stay in cache.
void screen_estimates(const Estimator& estimator, Screen& screen, int radius, double cut,
                      std::vector<Screened>& positions) {
  const Plan& plan = screen.responses.search.plan;
  thread_local std::vector<ChildEstimate> estimates;
  const std::vector<ChildPlan>& children = estimator.plan().children;
  for (const ChildPlan& child : children) {
    if (positions.empty()) break;
    checkpoint();
    const Edge& e = plan.grammar.edges[child.edge];
    const EdgePlan& moves = plan.edges[child.edge];
    if (&child == &children.front()) prefetch(child);
    if (&child != &children.back()) prefetch((&child)[1]);
    estimator.child(child, positions, estimates);
    const ChildEstimate* estimate = estimates.data();
    std::size_t kept = 0;
    for (Screened p : positions) {
      const int y = e.anchor_y(p.y), x = e.anchor_x(p.x);
      const Rect places = Rect{y, x, y + 1, x + 1}.grown(moves.y.reach, moves.x.reach);
      const MoveQuery query{e,
                            e.octaves,
                            y,
                            x,
                            places,
                            std::clamp(estimate->y, places.y0, places.y1 - 1),
                            std::clamp(estimate->x, places.x0, places.x1 - 1)};
      const double score = screen.best_in_disc(query, e.rigid() ? 0 : radius);
      if (!std::isnan(score)) p.score += score - estimate->score;
      positions[kept] = p;
      kept += p.score + p.shortfall * child.unknown > cut;
      ++estimate;
    }
    positions.resize(kept);
  }
}

std::vector<int> estimate_classes(Search& search, int tile, const std::vector<int>& models,
                                  DetectProfile& profile) {
  std::vector<double> thresholds;
  for (const int model : models) thresholds.push_back(search.threshold(model));
  std::vector<int> left;
  std::vector<Choice> choices;
  for (const Choice& choice : cheapest_schedule(search.plan, models, thresholds).choices) {
    choice.point == kScan ? left.push_back(choice.model) : choices.push_back(choice);
  }
  if (choices.empty()) return left;
  TileResponses responses(search, search.tiles[tile], search.tiles[tile].rect);
  Estimator estimator(responses, choices, profile);
  Screen screen(responses);
  for (const Choice& choice : choices) {
    if (!add_class(search, tile, choice, estimator, screen, profile)) left.push_back(choice.model);
  }
  profile.responses += responses.work;
  return left;
}

}  // namespace sparselets::detail
