#include "detection/screen.hpp"

namespace sparselets::detail {

Screen::Screen(TileResponses& responses)
    : responses_(responses),
      plan_(responses.search.plan),
      near_source_(*this, Extent::kNear),
      disc_source_(*this, Extent::kDisc),
      near_(responses.search, responses.tile, near_source_),
      disc_(responses.search, responses.tile, disc_source_) {}

// The settings here are shares of the class's margin.
double Screen::bound(const Candidate& c) {
  const Rescoring& r = plan_.grammar.models[c.model].rescoring;
  const double threshold = responses_.search.threshold(c.model);
  // Most candidates lie well under the threshold, which the nearest moves show for a quarter of the
  // disc's cost. A proposal tries longer moves and seldom over-scores, so an estimate well under it
  // has missed one.
  if (c.proposal < threshold - r.promising * r.margin) {
    const Scored near = estimate(c, near_);
    const double bound = near.score + near.allowance + r.near_allowance * r.margin;
    if (bound <= threshold && near.score > c.proposal - r.suspicious * r.margin) return bound;
  }
  const Scored disc = estimate(c, disc_);
  return std::max(disc.score, c.proposal + r.least_shortfall * r.margin) + disc.allowance;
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
  const Rescoring& r = g.models[c.model].rescoring;
  const double caution = r.margin * r.margin / (r.usual_margin * total.variance + 1e-12);
  total.allowance *= std::max(caution, 1.0);
  return total;
}

ByteFeatures& Screen::bytes(int depth) {
  thread_local ByteFeatures memory[kMaxDepth + 1];
  if (!bytes_[depth]) {
    bytes_[depth] = &memory[depth];
    bytes_[depth]->reset(
        responses_.likely(depth), responses_.extent(depth),
        [this, depth](const Rect& read) { return responses_.features(depth, read); });
  }
  return *bytes_[depth];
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
  Scored best{kNoScore, q.cheapest_y, q.cheapest_x};
  const Rect square = Rect{best.y, best.x, best.y + 1, best.x + 1}.grown(radius, radius);
  ByteFeatures& features = bytes(q.depth);
  const std::uint8_t* cells = features.at(square.read_by(f.rows, filter.cols));
  if (!cells) return ExactMoves(responses_).best_move(q);

  constexpr float kBarred = std::numeric_limits<float>::infinity();
  Disc disc{filter.weights.data(), f.rows, filter.cols, filter.unit, cells,
            features.stride(),     {},     {}};
  for (int i = 0, y = square.y0, x = square.x0; i <= 2 * radius; ++i, ++y, ++x) {
    disc.row_costs[i] = q.places.contains(y, best.x) ? float(e.y.cost(q.anchor_y - y)) : kBarred;
    disc.column_costs[i] = q.places.contains(best.y, x) ? float(e.x.cost(q.anchor_x - x)) : kBarred;
  }
  best.score = kernels().best_in_disc(radius, disc) + f.prepared->bias;
  responses_.work += radius + (radius > 1);

  // Allowances are shares of the distance from the best score to the tile's peak, and of what a
  // move beyond the disc would leave of it.
  const Rescoring& r = q.model.rescoring;
  const double room = std::abs(responses_.tile.peak(e.target, q.depth) + f.slack - best.score);
  const double beyond = stiffness * (radius + 1) * (radius + 1);
  best.variance = f.slack * f.slack;
  best.allowance =
      r.rounding_allowance * room + r.distance_allowance * std::max(room - f.slack - beyond, 0.0);
  return best;
}

}  // namespace sparselets::detail
