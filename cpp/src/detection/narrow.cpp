#include "detection/narrow.hpp"

#include <cmath>

#include "banks/sparse.hpp"

namespace sparselets::detail {

void plan_narrow_scans(Grammar& g) {
  constexpr double kDeviations = 6;
  std::vector<float> units;  // by bank; 0 if it is not sparse
  for (const Bank& bank : g.banks) {
    const auto* sparse = dynamic_cast<const SparseScanner*>(&bank.scanner());
    units.push_back(sparse ? sparse->short_unit() : 0);
    g.gives_shorts.push_back(sparse);
    g.narrow = g.narrow || sparse;
  }
  if (!g.narrow) return;

  std::vector<double> of_filter, of_symbol(g.symbols.size());  // variances
  for (Filter& f : g.filters) {
    const float rounding = g.banks[f.bank].scanner().rounding(f.index);
    f.slack += float(kDeviations) * rounding;
    // A move's two costs are rounded too.
    of_filter.push_back(std::pow(rounding, 2) + std::pow(units[f.bank], 2) / 6);
  }
  for (const Rule& rule : g.rules) {
    double variance = 0;
    for (int i = rule.first_edge; i < rule.last_edge; ++i) {
      const Edge& e = g.edges[i];
      variance += (e.to_filter ? of_filter : of_symbol)[e.target];
      if (!e.to_filter) continue;
      // Clipping a cost only over-scores, which rescoring mends. Clipping a gain would not.
      const int bank = g.filters[e.target].bank;
      const double gain = -std::min(e.y.cost(e.y.cheapest), e.x.cost(e.x.cheapest));
      if (gain > kShortCost * units[bank]) g.gives_shorts[bank] = false;
    }
    of_symbol[rule.symbol] = std::max(of_symbol[rule.symbol], variance);
  }
  for (Model& m : g.models) m.rounding = kDeviations * std::sqrt(of_symbol[m.start]);
}

}  // namespace sparselets::detail
