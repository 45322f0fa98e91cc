#include "detection/propose/proposer.hpp"

#include "detection/propose/nested.hpp"

namespace sparselets::detail {
namespace {

// Scans the filters themselves. Rounding to 16 bits leaves a score as close as screening would.
class ExactScan final : public Proposer {
  void propose(GrammarScan& scan, int tile, const std::vector<int>& models) const override {
    for (const int model : models) {
      scan.add(tile, model,
               {scan.search.plan.classes[model].rounded ? Stage::kScreened : Stage::kRescored});
    }
  }
};

// Scans sparselets that stand in for the filters, and leaves out unlikely moves.
class SparseletScan final : public Proposer {
  void propose(GrammarScan& scan, int tile, const std::vector<int>& models) const override {
    for (const int model : models) {
      const SparseletSettings& own = scan.search.plan.settings[model].sparselets;
      scan.add(tile, model, {Stage::kProposed, own.reach, float(own.span)});
    }
  }

  double bound(const Candidate& c, Screen& screen) const override {
    const Search& s = screen.responses.search;
    const SparseletSettings& r = s.plan.settings[c.model].sparselets;
    // A margin that is wide for the filters' errors asks for fidelity, so allowances grow with it.
    const auto allowance = [&](const Scored& total) {
      const double caution = r.margin * r.margin / (r.usual_margin * total.variance + 1e-12);
      return (r.rounding_allowance * total.gap + r.distance_allowance * total.far_gap) *
             std::max(caution, 1.0);
    };
    // Most candidates lie well under the threshold, which the nearest moves show for a quarter of
    // the cost. A proposal tries longer moves and seldom over-scores, so a score well under it has
    // missed one.
    if (c.proposal < s.threshold(c.model) - r.near_gap * r.margin) {
      const Scored near = screened(c, screen, false);
      const double most = near.score + allowance(near) + r.near_allowance * r.margin;
      if (most <= s.threshold(c.model) && near.score > c.proposal - r.near_shortfall * r.margin)
        return most;
    }
    const Scored wide = screened(c, screen, true);
    const double score = std::max(wide.score, c.proposal + r.least_shortfall * r.margin);
    return s.plan.settings[c.model].inflated(score + allowance(wide), s.confident(c.model));
  }

  static Scored screened(const Candidate& c, Screen& screen, bool wide) {
    const Plan& plan = screen.responses.search.plan;
    const Grammar& g = plan.grammar;
    Scored total{c.base, c.y, c.x};
    for (const Edge& e : g.children(g.rules[c.rule])) {
      if (e.to_filter && plan.scans[g.filters[e.target].bank].in_base) {
        total.score += plan.filters[e.target].slack;  // the base has it, but for rounding
      } else {
        total.add(screen.child(c, g.number(e), wide));
      }
    }
    return total;
  }
};

// Estimates scores on nested atoms, unless an exact scan costs less. Its candidates are screened at
// once, while the estimates can still say where their parts lie.
class NestedEstimates final : public Proposer {
  void propose(GrammarScan& scan, int tile, const std::vector<int>& models) const override {
    proposer_of(ProposerKind::kExactScan)
        .propose(scan, tile, estimate_classes(scan.search, tile, models, scan.profile));
  }
};

}  // namespace

const Proposer& proposer_of(ProposerKind kind) {
  static const ExactScan exact;
  static const SparseletScan sparselets;
  static const NestedEstimates nested;
  const Proposer* const all[] = {&exact, &sparselets, &nested};
  return *all[int(kind)];
}

void propose(Search& search, const std::vector<std::size_t>& tiles, DetectProfile& profile) {
  GrammarScan scan(search, profile);
  for (const std::size_t index : tiles) {
    Tile& tile = search.tiles[index];
    tile.peaks.assign(search.plan.filters.size() * (kMaxDepth + 1), INFINITY);
    std::map<ProposerKind, std::vector<int>> classes;
    for (const int model : search.models) {
      if (search.scans(model, tile.level))
        classes[search.plan.classes[model].proposer].push_back(model);
    }
    for (const auto& [kind, models] : classes) proposer_of(kind).propose(scan, int(index), models);
  }
  scan.run();
  const auto before = [](const Candidate& a, const Candidate& b) {
    return std::tie(a.model, a.y, a.x, a.rule) < std::tie(b.model, b.y, b.x, b.rule);
  };
  for (const std::size_t index : tiles) {
    std::vector<Candidate>& found = search.tiles[index].candidates;
    if (!std::is_sorted(found.begin(), found.end(), before))
      std::sort(found.begin(), found.end(), before);
    found.shrink_to_fit();
  }
}

}  // namespace sparselets::detail
