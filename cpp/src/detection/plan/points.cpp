#include "detection/plan/points.hpp"

#include <cmath>
#include <numeric>

namespace sparselets::detail {
namespace {

constexpr std::size_t kMaxTerms = 256;  // of a rule, for its sum to stay precise in 16 bits

bool can_estimate(const Grammar& g, const DetectorBanks& banks, const Rule& rule) {
  std::size_t terms = 0;
  for (const Edge& e : g.children(rule)) {
    if (!e.to_filter) return false;
    const FilterSlot& slot = g.filters[e.target];
    const DetectorBank& bank = *banks[slot.bank];
    const PreparedFilter& filter = bank.filter(slot.index);
    if (!bank.atoms) return false;
    if (!e.rigid() && filter.blocks.size() > 1) return false;
    terms += filter.blocks.size();
  }
  return terms <= kMaxTerms;
}

bool are_mirror_images(const DetectorBank& bank, const FilterSlot& a, const FilterSlot& b) {
  const std::vector<int> channels = bank.features->flipped_channels(true, false);
  const PreparedFilter &first = bank.filter(a.index), &second = bank.filter(b.index);
  bool same = a.rows == b.rows && a.cols == b.cols;
  for (int cell = 0; cell < a.rows * a.cols && same; ++cell) {
    const std::ptrdiff_t row = cell / a.cols * first.row_stride, x = cell % a.cols;
    const float* opposite = second.weights + row + (a.cols - 1 - x) * kCellChannels;
    same = std::equal(channels.begin(), channels.end(), first.weights + row + x * kCellChannels,
                      [&](int channel, float weight) { return opposite[channel] == weight; });
  }
  return same;
}

// Whether, on one bank, every second component's filters are the twins of those of the one before:
// their mirror images, on even and odd atoms. The two then share one product.
bool has_twins(const Grammar& g, const DetectorBanks& banks, Span<Rule> components, int bank) {
  if (components.size() % 2 || !banks[bank]->atoms || !banks[bank]->atoms->folded()) return false;
  for (int r = 0; r < components.size(); r += 2) {
    const Span<Edge> owns = g.children(components[r]), others = g.children(components[r + 1]);
    if (owns.size() != others.size()) return false;
    for (int i = 0; i < owns.size(); ++i) {
      const FilterSlot &a = g.filters[owns[i].target], &b = g.filters[others[i].target];
      if (a.bank != bank && b.bank != bank) continue;
      if (a.bank != b.bank || owns[i].octaves != others[i].octaves) return false;
      if (!are_mirror_images(*banks[bank], a, b)) return false;
    }
  }
  return true;
}

class PointPlanner {
 public:
  PointPlanner(const Grammar& g, const DetectorBanks& banks, const std::vector<bool>& twins,
               const OperatingPoint& point, std::vector<AtomSource>& sources)
      : g_(g), banks_(banks), twins_(twins), point_(point), sources_(sources) {}

  void add_rule(const Rule& rule);

  PointPlan plan;

 private:
  int mix_for(const Edge& e);
  void note_use(const Term& term, std::vector<MixUse>& uses);
  ChildPlan add_child(int edge, RulePlan& rule);
  TermAxis plan_axis(const Edge& e, const Deformation& axis, int anchor, int stride, double unit,
                     double& least_cost) const;

  const Grammar& g_;
  const DetectorBanks& banks_;
  const std::vector<bool>& twins_;  // by bank
  const OperatingPoint& point_;
  std::vector<AtomSource>& sources_;
  std::map<std::pair<int, int>, int> rows_;  // among a mix's results, by edge and block
};

int PointPlanner::mix_for(const Edge& e) {
  const int bank = g_.filters[e.target].bank;
  const auto same = [&](const AtomSource& s) { return s.bank == bank && s.octaves == e.octaves; };
  const int source = int(std::find_if(sources_.begin(), sources_.end(), same) - sources_.begin());
  if (source == int(sources_.size())) sources_.push_back({bank, e.octaves});
  for (std::size_t i = 0; i < plan.mixes.size(); ++i) {
    if (plan.mixes[i].source == source) return int(i);
  }
  const int wanted = banks_[bank]->role == Role::kRoot ? point_.root_atoms : point_.part_atoms;
  const int atoms = std::min(wanted, banks_[bank]->atoms->count);
  std::vector<int> pairs(ceil_div(atoms, 2));
  std::iota(pairs.begin(), pairs.end(), 0);
  const auto even = [&](int pair) {
    return !(twins_[bank] && banks_[bank]->atoms->odd_pairs[pair]);
  };
  const auto first_odd = std::stable_partition(pairs.begin(), pairs.end(), even);
  const ByteMatrix activations(2 * int(pairs.size()), int(pairs.end() - first_odd));
  plan.mixes.push_back({source, atoms, std::min(point_.stride_y, e.step()),
                        std::min(point_.stride_x, e.step()), pairs, activations});
  return int(plan.mixes.size()) - 1;
}

// Returns its number among the mix's results.
int add_row(const CodedBlock& block, double unit, AtomMix& mix) {
  std::vector<float> weights;
  for (const int pair : mix.pairs) {
    for (const int k : {2 * pair, 2 * pair + 1}) {
      weights.push_back(k < mix.atoms ? block.activations[k] : 0);
    }
  }
  mix.activations.add_row(weights.data(), 1 / (unit * kAtomDeviation), kMeanByte - 128);
  return mix.activations.results_per_row() * (mix.activations.rows() - 1);
}

// Costs are counted from the least. A rigid child between two responses takes the better one.
TermAxis PointPlanner::plan_axis(const Edge& e, const Deformation& axis, int anchor, int stride,
                                 double unit, double& least_cost) const {
  const int step = e.step();
  TermAxis planned{floor_div(anchor, step), anchor - floor_div(anchor, step) * step, {}};
  const int own = e.reach == kUnbounded ? point_.reach : std::min(e.reach, point_.reach);
  const int reach = std::max(own, stride - 1);
  const auto cost = [&](int d) { return e.rigid() ? 0 : axis.cost(d); };
  const auto computed = [&](int d) { return (planned.phase - d) % stride == 0; };
  least_cost = INFINITY;
  for (int d = -reach; d <= reach; ++d) {
    if (computed(d)) least_cost = std::min(least_cost, cost(d));
  }
  for (int d = -reach; d <= reach; ++d) {
    const double steps = (cost(d) - least_cost) / unit;
    if (!computed(d) || steps > std::min(point_.span * kResponseDeviation, 255.0)) continue;
    const int shift = floor_div(planned.phase - d, step);
    planned.moves.push_back({std::int8_t(planned.phase - d - shift * step), std::int8_t(shift),
                             std::uint8_t(std::lround(steps))});
  }
  return planned;
}

ChildPlan PointPlanner::add_child(int edge, RulePlan& rule) {
  const Edge& e = g_.edges[edge];
  const FilterSlot& slot = g_.filters[e.target];
  const PreparedFilter& filter = banks_[slot.bank]->filter(slot.index);
  const int index = mix_for(e);
  AtomMix& mix = plan.mixes[index];
  ChildPlan child{edge, &filter, int(rule.terms.size()), 0, filter.bias, 0, 0};
  double variance = double(filter.error) * filter.error;
  // A twin takes the mirror images of the blocks of its counterpart in the rule before.
  const bool twin = twins_[slot.bank] && plan.rules.size() % 2;
  const int coded = twin ? edge - int(plan.rules.back().children.size()) : edge;
  const DetectorBank& bank = *banks_[slot.bank];
  for (const CodedBlock& block : bank.filter(g_.filters[g_.edges[coded].target].index).blocks) {
    const std::pair key(coded, int(rule.terms.size()) - child.first_term);
    const int x = twin ? slot.cols - bank.atoms->cols - block.x : block.x;
    Term& term = rule.terms.emplace_back();
    term.mix = index;
    term.unit = std::max(std::sqrt(block.variance()), 1e-20) / kResponseDeviation;
    if (!twin) rows_[key] = add_row(block, term.unit, mix);
    term.row = rows_.at(key) + (twin && mix.activations.results_per_row() == 2);
    double least_y = 0;
    double least_x = 0;
    term.y = plan_axis(e, e.y, e.anchor_y(0) + block.y, mix.stride_y, term.unit, least_y);
    term.x = plan_axis(e, e.x, e.anchor_x(0) + x, mix.stride_x, term.unit, least_x);
    const double byte = kMeanByte + (block.on_padding - block.mean) / term.unit;
    term.on_padding = Short(std::lround(std::clamp(byte, 0.0, 255.0)));
    child.on_padding += block.mean + (term.on_padding - kMeanByte) * term.unit - least_y - least_x;
    variance += block.variance(mix.atoms);
  }
  child.last_term = int(rule.terms.size());
  child.error = std::sqrt(variance);
  return child;
}

void PointPlanner::note_use(const Term& term, std::vector<MixUse>& uses) {
  auto use = std::find_if(uses.begin(), uses.end(), [&](auto& u) { return u.mix == term.mix; });
  if (use == uses.end()) use = uses.insert(use, {term.mix, term.row, {}, false});
  use->shifts = use->shifts | Rect{0, 0, 1, 1}.moved(term.y.shift, term.x.shift);
  use->moves |= term.moves();
  int& most_rows = plan.mixes[term.mix].most_rows;
  most_rows = std::max(most_rows, term.row - use->first_row + 1);
}

void PointPlanner::add_rule(const Rule& rule) {
  RulePlan own;
  double variance = 1e-60;
  for (int i = rule.first_edge; i < rule.last_edge; ++i) {
    const ChildPlan& child = own.children.emplace_back(add_child(i, own));
    own.on_padding += child.on_padding;
    variance += child.error * child.error;
  }
  std::stable_sort(own.children.begin(), own.children.end(),
                   [](const ChildPlan& a, const ChildPlan& b) { return a.error > b.error; });
  double left = 0;
  for (auto child = own.children.rbegin(); child != own.children.rend(); ++child) {
    child->unknown = std::sqrt(left / variance);
    left += child->error * child->error;
  }

  // The weights add up to 2^15 at most, so that no sum overflows.
  constexpr double kAllWeights = 32767 - kMaxTerms;
  double units = 1e-20;
  for (const Term& term : own.terms) units += term.unit;
  own.unit = 256 * units / kAllWeights;
  for (Term& term : own.terms) {
    term.weight = Short(std::lround(kAllWeights * term.unit / units));
    note_use(term, own.uses);
  }
  plan.rules.push_back(std::move(own));
}

}  // namespace

std::vector<PointPlan> plan_points(const Grammar& g, const DetectorBanks& banks, int model,
                                   const std::vector<OperatingPoint>& points,
                                   std::vector<AtomSource>& sources) {
  for (const Rule& rule : g.components(model)) {
    if (!can_estimate(g, banks, rule)) return {};
  }
  std::vector<bool> twins;
  for (int bank = 0; bank < int(banks.size()); ++bank)
    twins.push_back(has_twins(g, banks, g.components(model), bank));
  std::vector<PointPlan> plans;
  for (const OperatingPoint& point : points) {
    PointPlanner planner(g, banks, twins, point, sources);
    for (const Rule& rule : g.components(model)) planner.add_rule(rule);
    plans.push_back(std::move(planner.plan));
  }
  return plans;
}

}  // namespace sparselets::detail
