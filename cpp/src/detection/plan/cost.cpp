#include "detection/plan/cost.hpp"

#include <cmath>

namespace sparselets::detail {
namespace {

// For each response of a scan.
constexpr double kFloatDeformation = 35, kShortDeformation = 20;
constexpr double kScannedAtLeast = 16;  // filters: a scan of fewer saves nothing
constexpr double kScanStart = 300;      // cells: what a scan of one tile costs however small

// For each cell of an estimate.
constexpr double kByteProduct = 0.27, kProjection = 1.6;  // one multiply-add
constexpr double kByteMove = 1, kByteTerm = 25;

// For each candidate.
constexpr double kScreenedChild = 7000;
constexpr double kScreenedShare = 0.45;  // of the children, before a typical candidate fails
constexpr double kWeakCandidate = 1.4;   // times as much again
constexpr double kBackgroundCandidate = 6;
constexpr double kDiscProducts[] = {1.5, 9 * 0.45, 21 * 0.45, 37 * 0.45};  // by radius

template <class Action>
void for_each_filter(const Plan& plan, int model, Action action) {
  const Grammar& g = plan.grammar;
  for (const Use& use : plan.classes[model].uses) {
    const Symbol& symbol = g.symbols[use.symbol];
    for (int i = g.rules[symbol.first_rule].first_edge; i < g.rules[symbol.last_rule - 1].last_edge;
         ++i) {
      const Edge& e = g.edges[i];
      if (e.to_filter) action(e, plan.filters[e.target], use.depth + e.octaves);
    }
  }
}

double screening_cost(const Plan& plan, int model, int point) {
  const int radius = plan.settings[model].points[point].radius;
  double cost = 0;
  for_each_filter(plan, model, [&](const Edge& e, const FilterPlan& f, int) {
    const double numbers = f.rows * f.cols * kCellChannels;
    cost += kScreenedChild + numbers * kDiscProducts[e.rigid() ? 0 : radius];
  });
  const std::vector<RulePlan>& rules = plan.classes[model].points[point].rules;
  const double share = kScreenedShare + (1 - kScreenedShare) / double(rules[0].children.size());
  return share * cost / double(rules.size());
}

double estimate_cost(const Plan& plan, const PointPlan& point) {
  double cost = 0;
  for (const RulePlan& rule : point.rules) {
    for (const Term& term : rule.terms) {
      const AtomMix& mix = point.mixes[term.mix];
      const int step = plan.sources[mix.source].step();
      const double moves =
          double(term.y.moves.size() * (step / mix.stride_x) + term.x.moves.size());
      cost += kByteProduct * mix.atoms * mix.phases(step) / mix.activations.results_per_row();
      cost += kByteTerm;
      if (term.moves()) cost += kByteMove * moves;
    }
  }
  return cost;
}

double own_scan_cost(const Plan& plan, int model) {
  double cost = 0;
  for_each_filter(plan, model, [&](const Edge&, const FilterPlan& f, int depth) {
    const Scanner& scanner = plan.banks[f.bank]->scanner();
    const double deformation =
        plan.scans[f.bank].gives_shorts ? kShortDeformation : kFloatDeformation;
    const int count = round_up(scanner.shape.count, scanner.divisible() ? int(kScannedAtLeast) : 1);
    cost += (1 << 2 * depth) *
            (scanner.cost(plan.scans[f.bank].arithmetic.precision()) / count + deformation);
  });
  return cost;
}

// The nearer the threshold is to the background, the more of them pass the screen and are rescored.
double candidate_cost(const Plan& plan, const Choice& choice, double threshold) {
  const OperatingPoint& point = plan.settings[choice.model].points[choice.point];
  const double range = std::max(point.strong - point.weak, 1e-9);
  const double below = std::clamp((point.weak - threshold) / range, 0.0, 0.5);
  const double more = kWeakCandidate * point.weakness(threshold) + kBackgroundCandidate * below;
  return plan.classes[choice.model].costs.candidates[choice.point] * (1 + more);
}

// Candidates for each cell. Their logarithm is about linear in the threshold.
double density(const OperatingPoint& point, double threshold) {
  const auto& known = point.thresholds;
  const std::size_t above = std::upper_bound(known.begin(), known.end(), threshold) - known.begin();
  if (above == 0) return INFINITY;
  if (above == known.size()) return kDensities.back();
  const double share = (threshold - known[above - 1]) / (known[above] - known[above - 1]);
  return kDensities[above - 1] * std::pow(kDensities[above] / kDensities[above - 1], share);
}

// What a scan costs however few classes take part: the features' transforms, and unused lanes.
double shared_scan_cost(const Plan& plan, const AtomSource& source) {
  const Scanner& scanner = plan.banks[source.bank]->scanner();
  const int count = round_up(scanner.shape.count, int(kScannedAtLeast));
  const double filters = count > kScannedAtLeast ? kScannedAtLeast : count - scanner.shape.count;
  return source.step() * source.step() * filters * scanner.cost(Precision::kFloat32) / count;
}

// The atoms' responses, and the part of a scan that is not any one class's.
double shared_cost(const Plan& plan, const std::vector<Choice>& choices) {
  constexpr int kMostPhases = 1 << 2 * kMaxDepth;
  std::vector<std::array<int, kMostPhases>> atoms(plan.sources.size());
  std::vector<bool> scanned(plan.sources.size());
  for (const auto& [model, point] : choices) {
    const std::vector<PointPlan>& points = plan.classes[model].points;
    if (points.empty()) continue;
    for (const AtomMix& mix : points[std::max(point, 0)].mixes) {
      if (point == kScan) {
        scanned[mix.source] = true;
        continue;
      }
      mix.for_each_phase(plan.sources[mix.source].step(), [&](int phase) {
        atoms[mix.source][phase] = std::max(atoms[mix.source][phase], mix.atoms);
      });
    }
  }
  double cost = 0;
  for (std::size_t i = 0; i < plan.sources.size(); ++i) {
    const AtomSource& source = plan.sources[i];
    const NestedAtoms& nested = *plan.banks[source.bank]->atoms;
    if (scanned[i]) cost += shared_scan_cost(plan, source);
    if (atoms[i][0] == 0) continue;
    cost += kProjection * source.step() * source.step() * kCellChannels * nested.channels;
    for (const int count : atoms[i]) {
      cost += kByteProduct * count * nested.rows * nested.read_cols() * nested.channels;
    }
  }
  return cost;
}

}  // namespace

// Each class takes its own cheapest way, up to some point and perhaps a scan. Those limits decide
// what is shared, so all are tried.
Schedule cheapest_schedule(const Plan& plan, const std::vector<int>& models,
                           const std::vector<double>& thresholds) {
  std::vector<std::vector<double>> own(models.size());
  int most_points = 0;
  for (std::size_t i = 0; i < models.size(); ++i) {
    const ClassCosts& costs = plan.classes[models[i]].costs;
    for (std::size_t point = 0; point < costs.estimates.size(); ++point) {
      const double candidates = density(plan.settings[models[i]].points[point], thresholds[i]);
      own[i].push_back(costs.estimates[point] +
                       candidates * candidate_cost(plan, {models[i], int(point)}, thresholds[i]));
    }
    most_points = std::max(most_points, int(own[i].size()));
  }
  Schedule best{{}, INFINITY};
  for (int limit = 0; limit <= most_points; ++limit) {
    for (const bool may_scan : {true, false}) {
      Schedule tried;
      for (std::size_t i = 0; i < models.size(); ++i) {
        const auto end = own[i].begin() + std::min<std::size_t>(limit, own[i].size());
        const auto least = std::min_element(own[i].begin(), end);
        const double scan = plan.classes[models[i]].costs.scan;
        const bool scans = least == end || std::isinf(*least) || (may_scan && scan < *least);
        tried.choices.push_back({models[i], scans ? kScan : int(least - own[i].begin())});
        tried.cost += scans ? scan : *least;
      }
      tried.cost += shared_cost(plan, tried.choices);
      if (tried.cost < best.cost) best = std::move(tried);
    }
  }
  return best;
}

void add_costs(Plan& plan) {
  for (int model = 0; model < int(plan.classes.size()); ++model) {
    ClassPlan& own = plan.classes[model];
    own.costs.scan = own_scan_cost(plan, model);
    own.costs.scan_alone = own.costs.scan + shared_cost(plan, {{model, kScan}});
    for (std::size_t point = 0; point < own.points.size(); ++point) {
      own.costs.estimates.push_back(estimate_cost(plan, own.points[point]));
      own.costs.candidates.push_back(screening_cost(plan, model, int(point)));
    }
  }
}

double most_candidates(const Plan& plan, const Choice& choice, double threshold, double cells) {
  const double scan = plan.classes[choice.model].costs.scan_alone;
  return (cells + kScanStart) * scan / candidate_cost(plan, choice, threshold);
}

}  // namespace sparselets::detail
