#include "detection/plan/plan.hpp"

#include <cmath>
#include <set>

#include "detection/model/read.hpp"
#include "support/check.hpp"

namespace sparselets::detail {
namespace {

constexpr double kMaxRuleMaps = 1 << 16;

FilterPlan plan_filter(const FilterSlot& slot, const DetectorBank& bank) {
  FilterPlan f{slot};
  f.prepared = &bank.filter(slot.index);
  f.role = bank.role;
  f.read_rows = std::max(slot.rows, f.prepared->support_rows);
  f.read_cols = std::max(slot.cols, f.prepared->support_cols);
  return f;
}

// `span` and `side` are those of the edge's filter, if it is unbounded.
MoveRange plan_moves(const Deformation& axis, int reach, double span, int side) {
  MoveRange moves{reach};
  if (reach == kUnbounded) {
    moves.reach = axis.radius(span, side - 1, kMaxReach + 1);
    if (std::isinf(span)) moves.reach = kMaxReach;  // the responses on each tile bound it further
    require(moves.reach <= kMaxReach, "a deformation cost of ", axis.quadratic,
            " lets a part move past the limit of ", kMaxReach, " cells");
  }
  for (int d = -moves.reach; d <= moves.reach; ++d) {
    if (axis.cost(d) < axis.cost(moves.cheapest)) moves.cheapest = d;
  }
  return moves;
}

EdgePlan plan_edge(const Plan& plan, const Edge& e) {
  if (!e.to_filter) return {plan_moves(e.y, e.reach, 0, 0), plan_moves(e.x, e.reach, 0, 0)};
  const FilterPlan& f = plan.filters[e.target];
  return {plan_moves(e.y, e.reach, f.prepared->span, f.rows),
          plan_moves(e.x, e.reach, f.prepared->span, f.cols)};
}

void add_filter(Plan& plan, const SearchSettings& settings, int filter, ClassPlan& own) {
  FilterPlan& f = plan.filters[filter];
  own.min_rows = std::min(own.min_rows, f.rows);
  own.min_cols = std::min(own.min_cols, f.cols);
  if (!plan.banks[f.bank]->proposes) return;
  require(settings.proposer == ProposerKind::kSparseletScan,
          "a class whose filters only propose needs the sparselet scan as its proposer");
  own.proposer = settings.proposer;
  own.margin = settings.sparselets.margin;
  f.slack = FilterPlan().slack + float(settings.error_deviations) * f.prepared->error;
}

// Follows the class's rules from its start symbol, and adds the size of their score maps to `maps`.
ClassPlan plan_class(Plan& plan, int number, double& maps) {
  const Grammar& g = plan.grammar;
  const ClassModel& model = g.models[number];
  const SearchSettings& settings = plan.settings[number];
  ClassPlan own;
  std::set<std::pair<int, int>, std::greater<>> pending = {{model.start, 0}};
  for (const auto& [symbol, depth] : pending) {
    own.uses.push_back({symbol, depth});
    for (int r = g.symbols[symbol].first_rule; r < g.symbols[symbol].last_rule; ++r) {
      maps += 1 << 2 * depth;
      require(maps <= kMaxRuleMaps, "a detector is limited to ", kMaxRuleMaps, " rules");
      for (const Edge& e : g.children(g.rules[r])) {
        own.depth = std::max(own.depth, depth + e.octaves);
        require(own.depth <= kMaxDepth, "parts lie at most ", kMaxDepth, " octaves below the root");
        if (e.to_filter) {
          add_filter(plan, settings, e.target, own);
        } else {
          pending.emplace(e.target, depth + e.octaves);
        }
      }
    }
  }
  require(own.depth == 0 || model.pyramid.features->has_octaves(),
          "these features have no octaves for parts");
  if (settings.proposer == ProposerKind::kNestedEstimates) {
    own.points = plan_points(g, plan.banks, number, settings.points, plan.sources);
    if (!own.points.empty()) own.proposer = settings.proposer;
  }
  return own;
}

// For each symbol, the largest rounding of its derivations.
std::vector<Rounding> symbol_roundings(const Grammar& g, const std::vector<Rounding>& filters) {
  std::vector<Rounding> symbols(g.symbols.size());
  for (const Rule& rule : g.rules) {
    Rounding sum;
    for (const Edge& e : g.children(rule)) {
      const Rounding& child = (e.to_filter ? filters : symbols)[e.target];
      sum.variance += child.variance + std::pow(child.unit, 2) / 6;  // a move's two costs
      sum.energy += child.energy;
    }
    Rounding& most = symbols[rule.symbol];
    most = {std::max(most.variance, sum.variance), std::max(most.energy, sum.energy)};
  }
  return symbols;
}

// A detector with sparselets scans in 16 bits, where its features allow. If rounding were not
// negligible for a class, nearly every position would need scoring again, so the detector is then
// left to floats.
void plan_precision(Plan& plan) {
  const Grammar& g = plan.grammar;
  std::vector<BankPlan> scans(plan.banks.size());
  bool gains = false;
  for (std::size_t i = 0; i < scans.size(); ++i) {
    const std::vector<float>& ceilings = plan.banks[i]->features->cell.ceilings;
    if (ceilings.empty()) continue;
    scans[i].arithmetic = Arithmetic::int16(ceilings);
    gains |= scans[i].gives_shorts =
        plan.banks[i]->scanner().rounding(scans[i].arithmetic, 0).unit > 0;
  }
  if (!gains) return;
  std::vector<Rounding> filters;
  for (const FilterPlan& f : plan.filters) {
    const Arithmetic& own = scans[f.bank].arithmetic;
    filters.push_back(
        own.ceilings().empty() ? Rounding{} : plan.banks[f.bank]->scanner().rounding(own, f.index));
  }
  const std::vector<Rounding> symbols = symbol_roundings(g, filters);
  const auto precise = [&](const ClassModel& m) { return symbols[m.start].negligible(); };
  if (!std::all_of(g.models.begin(), g.models.end(), precise)) return;
  plan.scans = scans;

  double deviations = 0;
  for (std::size_t i = 0; i < g.models.size(); ++i) {
    if (g.models[i].pyramid.features->cell.ceilings.empty()) continue;
    ClassPlan& own = plan.classes[i];
    deviations = std::max(deviations, plan.settings[i].rounding_deviations);
    const double rounding =
        plan.settings[i].rounding_deviations * std::sqrt(symbols[g.models[i].start].variance);
    own.margin = std::hypot(own.margin, rounding);
    own.rounded = true;
  }
  for (std::size_t i = 0; i < filters.size(); ++i)
    plan.filters[i].slack += float(deviations * std::sqrt(filters[i].variance));
  // Clipping a cost only over-scores, which rescoring mends. Clipping a gain would not.
  for (std::size_t i = 0; i < g.edges.size(); ++i) {
    const Edge& e = g.edges[i];
    if (!e.to_filter) continue;
    const int bank = plan.filters[e.target].bank;
    const double gain =
        -std::min(e.y.cost(plan.edges[i].y.cheapest), e.x.cost(plan.edges[i].x.cheapest));
    if (gain > kShortCost * filters[e.target].unit) plan.scans[bank].gives_shorts = false;
  }
}

}  // namespace

Plan::Plan(const Arrays& arrays, DetectorBanks filter_banks)
    : banks(std::move(filter_banks)),
      grammar(read_grammar(arrays, banks)),
      settings(read_settings(arrays, grammar)),
      scans(banks.size()) {
  for (const FilterSlot& slot : grammar.filters) {
    filters.push_back(plan_filter(slot, *banks[slot.bank]));
  }
  for (const Edge& e : grammar.edges) edges.push_back(plan_edge(*this, e));
  double maps = 0;
  for (int i = 0; i < int(settings.size()); ++i) classes.push_back(plan_class(*this, i, maps));
  plan_precision(*this);
}

}  // namespace sparselets::detail
