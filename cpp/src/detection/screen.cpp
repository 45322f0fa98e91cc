// The Placer's estimates. Parts are tried in 8 bits at their likely moves, and an allowance, the
// doubt, is added for rounding and for the moves left out.
#include <limits>
#include <utility>

#include "detection/place.hpp"

namespace sparselets::detail {
namespace {

// Allowances, as shares of the distance from a part's best score to its peak, and of what a move
// beyond the disc would leave of it.
constexpr double kRoundingDoubt = 0.01, kDistanceDoubt = 0.15;
constexpr double kUsualMargin = 1.6;  // squared, against the parts' summed squared slack

// The rest are shares of the model's margin. Most candidates lie well under the threshold, which a
// glance shows for a quarter of the disc's cost; the promising ones go without it.
constexpr double kPromising = 0.4, kGlanceDoubt = 0.1;
// A proposal tries longer moves and seldom over-scores, so an estimate well under it has missed
// one.
constexpr double kSuspicious = 0.25, kLeastShortfall = 0.1;

}  // namespace

double Placer::screen(const Candidate& c) {
  use_model(c.model);
  const double threshold = s_.threshold(c.model), margin = model_->margin;
  if (c.proposal < threshold - kPromising * margin) {
    const Best glance = estimate(c, Effort::kGlance);
    const double bound = glance.score + glance.doubt + kGlanceDoubt * margin;
    if (bound <= threshold && glance.score > c.proposal - kSuspicious * margin) return bound;
  }
  const Best disc = estimate(c, Effort::kDisc);
  return std::max(disc.score, c.proposal + kLeastShortfall * margin) + disc.doubt;
}

Placer::Best Placer::estimate(const Candidate& c, Effort effort) {
  effort_ = effort;
  Best total{c.base, c.y, c.x};
  for (int i = g_.rules[c.rule].first_edge; i < g_.rules[c.rule].last_edge; ++i) {
    const Edge& e = g_.edges[i];
    if (e.to_filter && g_.filters[e.target].bank == 0) {
      total.score += g_.filters[e.target].slack;  // the base has it, but for rounding
    } else {
      total.add(move(e, 0, c.y, c.x));
    }
  }
  // A margin that is wide for the filters' errors asks for fidelity, so the doubt grows with it.
  const double caution = model_->margin * model_->margin / (kUsualMargin * total.error + 1e-12);
  total.doubt *= std::max(caution, 1.0);
  return total;
}

// Scores the disc around `best`, if the filter can be screened here.
bool Placer::screen_filter(const Edge& e, int depth, int ay, int ax, const Rect& moves,
                           Best& best) {
  const Filter& f = g_.filters[e.target];
  const ByteFilter& filter = g_.byte_filters[e.target];
  if (e.rigid || filter.weights.empty()) return false;
  if (!std::exchange(has_bytes_[depth], true)) {
    bytes_[depth].reset(likely(depth), s_.pyramid.extent(level(depth)),
                        [this, depth](const Rect& read) { return features(depth, read); });
  }
  // The slack is about the spread of the responses, which decides how far a part tends to move.
  const double stiffness = std::min(e.y.quadratic, e.x.quadratic);
  const int radius = effort_ == Effort::kGlance ? 1 : f.slack < 6 * stiffness ? 2 : 3;
  const Rect square = Rect{best.y, best.x, best.y + 1, best.x + 1}.grown(radius, radius);
  const std::uint8_t* cells = bytes_[depth].at(square.read_by(f.rows, filter.cols));
  if (!cells) return false;

  constexpr float kBarred = std::numeric_limits<float>::infinity();
  Disc disc{filter.weights.data(),  f.rows, filter.cols, filter.unit, cells,
            bytes_[depth].stride(), {},     {}};
  for (int i = 0, y = square.y0, x = square.x0; i <= 2 * radius; ++i, ++y, ++x) {
    disc.row_costs[i] = moves.contains(y, best.x) ? float(e.y.cost(ay - y)) : kBarred;
    disc.column_costs[i] = moves.contains(best.y, x) ? float(e.x.cost(ax - x)) : kBarred;
  }
  best.score = kernels().best_in_disc(radius, disc) + f.bias;
  responses_ += radius + (radius > 1);

  const double room = std::abs(tile_.peak(e.target, depth) + f.slack - best.score);
  const double beyond = stiffness * (radius + 1) * (radius + 1);
  best.error = f.slack * f.slack;
  best.doubt = kRoundingDoubt * room + kDistanceDoubt * std::max(room - f.slack - beyond, 0.0);
  return true;
}

}  // namespace sparselets::detail
