#include "detection/narrow.hpp"

#include <cmath>

#include "banks/scanner.hpp"
#include "features/spec.hpp"

namespace sparselets::detail {
namespace {

constexpr double kDeviations = 6;

Arithmetic shorts() { return Arithmetic::int16(feature_spec(FeatureKind::kHog).ceilings); }

// The step of a bank's 16-bit responses; 0 if it has only floats.
double short_unit(const Bank& bank) { return bank.scanner().response_unit(shorts()); }

Rounding of_filter(const Grammar& g, const Filter& f) {
  Rounding rounding = g.banks[f.bank].scanner().rounding(shorts(), f.index);
  rounding.variance += std::pow(short_unit(g.banks[f.bank]), 2) / 6;  // a move's two costs
  return rounding;
}

// The largest of each symbol's derivations.
std::vector<Rounding> of_symbols(const Grammar& g) {
  std::vector<Rounding> symbols(g.symbols.size());
  for (const Rule& rule : g.rules) {
    Rounding sum, &most = symbols[rule.symbol];
    for (int i = rule.first_edge; i < rule.last_edge; ++i) {
      const Edge& e = g.edges[i];
      const Rounding child = e.to_filter ? of_filter(g, g.filters[e.target]) : symbols[e.target];
      sum.variance += child.variance, sum.energy += child.energy;
    }
    most = {std::max(most.variance, sum.variance), std::max(most.energy, sum.energy)};
  }
  return symbols;
}

}  // namespace

void plan_narrow_scans(Grammar& g) {
  g.gives_shorts.assign(g.banks.size(), false);
  if (std::none_of(g.banks.begin(), g.banks.end(), short_unit)) return;
  const std::vector<Rounding> symbols = of_symbols(g);
  const auto drowns = [&](const Model& m) { return !symbols[m.start].negligible(); };
  if (std::any_of(g.models.begin(), g.models.end(), drowns)) return;

  g.arithmetic = shorts();
  for (Model& m : g.models) m.rounding = kDeviations * std::sqrt(symbols[m.start].variance);
  for (Filter& f : g.filters) {
    f.slack += float(kDeviations *
                     std::sqrt(g.banks[f.bank].scanner().rounding(shorts(), f.index).variance));
    g.gives_shorts[f.bank] = short_unit(g.banks[f.bank]) > 0;
  }
  // Clipping a cost only over-scores, which rescoring mends. Clipping a gain would not.
  for (const Edge& e : g.edges) {
    if (!e.to_filter) continue;
    const int bank = g.filters[e.target].bank;
    const double gain = -std::min(e.y.cost(e.y.cheapest), e.x.cost(e.x.cheapest));
    if (gain > kShortCost * short_unit(g.banks[bank])) g.gives_shorts[bank] = false;
  }
}

}  // namespace sparselets::detail
