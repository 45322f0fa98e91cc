#include "detection/screen.hpp"

namespace sparselets::detail {

Screen::Screen(TileResponses& responses)
    : responses_(responses),
      plan_(responses.search.plan),
      discs_(responses),
      near_source_(*this, Extent::kNear),
      disc_source_(*this, Extent::kDisc),
      near_(responses.search, responses.tile, near_source_),
      disc_(responses.search, responses.tile, disc_source_) {}

// The settings here are shares of the class's margin.
double Screen::bound(const Candidate& c) {
  rescoring_ = &plan_.grammar.models[c.model].rescoring;
  const Rescoring& r = *rescoring_;
  const double threshold = responses_.search.threshold(c.model);
  const double doubted = std::max(threshold, plan_.grammar.thresholds[c.model]);
  // Most candidates lie well under the threshold, which the nearest moves show for a quarter of the
  // disc's cost. A proposal tries longer moves and seldom over-scores, so an estimate well under it
  // has missed one.
  if (c.proposal < threshold - r.promising * r.margin) {
    const Scored near = estimate(c, near_);
    const double bound = near.score + near.allowance + r.near_allowance * r.margin;
    if (bound <= threshold && near.score > c.proposal - r.suspicious * r.margin) return bound;
  }
  const Scored disc = estimate(c, disc_);
  const double score = std::max(disc.score, c.proposal + r.least_shortfall * r.margin);
  return hopeful(score + disc.allowance, doubted);
}

Scored Screen::estimate(const Candidate& c, Parser& parser) const {
  const Grammar& g = plan_.grammar;
  Scored total{c.base, c.y, c.x};
  for (int i = g.rules[c.rule].first_edge; i < g.rules[c.rule].last_edge; ++i) {
    const Edge& e = g.edges[i];
    if (e.to_filter && plan_.scans[g.filters[e.target].bank].in_base) {
      total.score += plan_.filters[e.target].slack;  // the base has it, but for rounding
    } else {
      total.add(parser.child(c, i));
    }
  }
  // A margin that is wide for the filters' errors asks for fidelity, so allowances grow with it.
  const Rescoring& r = *rescoring_;
  const double caution = r.margin * r.margin / (r.usual_margin * total.variance + 1e-12);
  total.allowance *= std::max(caution, 1.0);
  return total;
}

// Where a filter cannot be screened, its move is exact.
Scored Screen::best_move(const MoveQuery& q, Extent extent) {
  const Edge& e = q.edge;
  const FilterPlan& f = plan_.filters[e.target];
  const ByteFilter& filter = f.prepared->bytes;
  if (e.rigid() || filter.weights.empty()) return ExactMoves(responses_).best_move(q);

  // The slack is about the spread of the responses, which decides how far a part tends to move.
  const double stiffness = std::min(e.y.quadratic, e.x.quadratic);
  const int radius = extent == Extent::kNear ? 1 : f.slack < 6 * stiffness ? 2 : 3;
  const std::optional<double> score = discs_.best(q, radius);
  if (!score) return ExactMoves(responses_).best_move(q);
  Scored best{*score, q.first_y, q.first_x};

  // Allowances are shares of the distance from the best score to the tile's peak, and of what a
  // move beyond the disc would leave of it.
  const Rescoring& r = *rescoring_;
  const double room = std::abs(responses_.tile.peak(e.target, q.depth) + f.slack - best.score);
  const double beyond = stiffness * (radius + 1) * (radius + 1);
  best.variance = f.slack * f.slack;
  best.allowance =
      r.rounding_allowance * room + r.distance_allowance * std::max(room - f.slack - beyond, 0.0);
  return best;
}

}  // namespace sparselets::detail
