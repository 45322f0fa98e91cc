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
