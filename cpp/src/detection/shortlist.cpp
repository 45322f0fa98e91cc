#include "detection/shortlist.hpp"

#include "detection/cost.hpp"
#include "detection/guided.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

constexpr double kPeakStretch = 1.5;

class Shortlister {
 public:
  Shortlister(Search& search, int tile, const std::vector<Choice>& choices, DetectProfile& profile)
      : s_(search),
        index_(tile),
        tile_(search.tiles[tile]),
        profile_(profile),
        responses_(search, tile_, tile_.rect),
        estimator_(responses_, choices, profile),
        screen_(responses_, estimator_) {}
  ~Shortlister() { profile_.responses += responses_.work; }

  // False, and nothing is added, if so many positions pass that a scan would cost less.
  bool add_class(const Choice& choice);

 private:
  void keep_peaks(const ClassModel& model, double strength);
  double screen(int model, int component, const Demand& demand);

  Search& s_;
  int index_;
  Tile& tile_;
  DetectProfile& profile_;
  TileResponses responses_;
  Estimator estimator_;
  GuidedScreen screen_;
  std::vector<Estimator::Position> passed_;
};

// Rescoring tries only the moves that these peaks could pay for. Estimates fall furthest short on
// the parts of objects, so the peaks rise with the `strength` of the best candidate, from 0 to 1.
void Shortlister::keep_peaks(const ClassModel& model, double strength) {
  for (const ChildPlan& child : estimator_.plan().children) {
    const Edge& e = s_.plan.grammar.edges[child.edge];
    if (e.rigid()) continue;
    const EdgePlan& moves = s_.plan.edges[child.edge];
    const double least_cost = e.y.cost(moves.y.cheapest) + e.x.cost(moves.x.cheapest);
    const double doubt = model.rescoring.error_deviations * child.error;
    const double peak = estimator_.peak(child, 1 + kPeakStretch * strength);
    float& kept = tile_.peak(e.target, e.octaves);
    const auto own = float(peak + least_cost + doubt);
    kept = std::isinf(kept) ? own : std::max(kept, own);  // rules may share a filter
  }
}

// Returns the best candidate's bound.
double Shortlister::screen(int model, int component, const Demand& demand) {
  const Grammar& g = s_.plan.grammar;
  const int rule = g.symbols[g.models[model].start].first_rule + component;
  const double threshold = s_.threshold(model);
  const double bias = estimator_.bias();
  if (s_.constrained()) {
    const auto barred = [&](const Estimator::Position& p) {
      return !s_.obeys(model, g.rules[rule], tile_.level, p.y, p.x);
    };
    passed_.erase(std::remove_if(passed_.begin(), passed_.end(), barred), passed_.end());
  }
  profile_.candidates += passed_.size();
  double best = kNoScore;
  for (const auto& [y, x, score, doubt] : screen_.run(demand, passed_)) {
    const double most = hopeful(score + demand.allowance, demand.cut) + bias;
    if (!(most > threshold)) continue;
    --profile_.candidates;  // those that are kept are counted with the scan's
    best = std::max(best, most);
    const double proposal = estimator_.at(y, x) + bias;
    tile_.candidates.push_back(
        {float(most), float(proposal), 0, model, rule, index_, y, x, Certainty::kScreened});
  }
  return best;
}

bool Shortlister::add_class(const Choice& choice) {
  const ClassModel& m = s_.plan.grammar.models[choice.model];
  const OperatingPoint& point = m.points[choice.point];
  // Bytes saturate, so very high scores are looked for among merely rare estimates.
  const double threshold = std::min(s_.threshold(choice.model), point.thresholds.back());
  const double weakness = point.weakness(threshold);
  const std::size_t before = tile_.candidates.size();
  const int components = int(point.offsets.size());
  const double affordable = most_candidates(s_.plan, choice, threshold, s_.cells(tile_));
  std::size_t passed = 0;
  for (int component = 0; component < components; ++component) {
    checkpoint();
    estimator_.estimate(choice, component);
    if (estimator_.positions().empty()) continue;
    Stopwatch watch;
    const Demand demand{threshold - estimator_.bias(), point.gain,
                        point.offsets[component] - weakness * point.offset_relief,
                        point.allowance - weakness * point.allowance_relief, point.radius};
    estimator_.find_above((demand.cut - demand.offset) / demand.gain, passed_);
    passed += passed_.size();
    // The first components foretell the rest, so a flood is given up before much is spent on it.
    if (double(passed) > affordable * (component + 2) / (components + 1)) {
      tile_.candidates.resize(before);
      return false;
    }
    if (passed_.empty()) continue;
    const double best = screen(choice.model, component, demand);
    if (best > kNoScore) keep_peaks(m, 1 - point.weakness(best));
    profile_.selection += watch.lap();
  }
  return true;
}

}  // namespace

std::vector<int> shortlist(Search& search, int tile, DetectProfile& profile) {
  std::vector<int> left;
  std::vector<Choice> choices;
  for (const Choice& choice : choose_points(search, search.tiles[tile].level)) {
    if (choice.point == kScan) {
      left.push_back(choice.model);
    } else {
      choices.push_back(choice);
    }
  }
  if (choices.empty()) return left;
  Shortlister shortlister(search, tile, choices, profile);
  for (const Choice& choice : choices) {
    if (!shortlister.add_class(choice)) left.push_back(choice.model);
  }
  return left;
}

}  // namespace sparselets::detail
