#include "detection/rescore/moves.hpp"

#include <tuple>

namespace sparselets::detail {

// Searches outwards from the anchor, skipping moves that not even the tile's peak could pay for.
// Costs are convex, so the affordable moves form runs around the cheapest one.
Scored ExactMoves::best_move(const MoveQuery& q) {
  const Edge& e = q.edge;
  const int cy = q.first_y;
  const int cx = q.first_x;
  Scored best{kNoScore, cy, cx};
  float values[2 * kMaxReach + 1];
  const auto visit = [&](int y, int x0, int x1) {
    responses_.respond(e.target, q.depth, y, x0, x1, values);
    const double row_cost = e.y.cost(q.anchor_y - y);
    for (int x = x0; x < x1; ++x) {
      const double score = values[x - x0] - row_cost - e.x.cost(q.anchor_x - x);
      const bool wins_tie = score == best.score && std::tie(x, y) < std::tie(best.x, best.y);
      if (score > best.score || wins_tie) best = {score, y, x};
    }
  };
  visit(cy, std::max(cx - 2, q.places.x0), std::min(cx + 3, q.places.x1));

  const double peak = responses_.tile.peak(e.target, q.depth);
  const double slack = responses_.search.plan.filters[e.target].slack;
  const auto visit_row = [&](int y) {
    if (y < q.places.y0 || y >= q.places.y1) return false;
    const double budget = peak + slack - best.score - e.y.cost(q.anchor_y - y);
    if (e.x.cost(q.anchor_x - cx) > budget) return false;
    int x0 = cx;
    int x1 = cx + 1;
    while (x0 > q.places.x0 && e.x.cost(q.anchor_x - x0 + 1) <= budget) --x0;
    while (x1 < q.places.x1 && e.x.cost(q.anchor_x - x1) <= budget) ++x1;
    if (y != cy || x0 < cx - 2 || x1 > cx + 3) visit(y, x0, x1);
    return true;
  };
  bool up = true;
  bool down = true;
  for (int d = 1; up || down; ++d) {
    up = up && visit_row(cy - d);
    down = down && visit_row(cy + d);
  }
  visit_row(cy);
  return best;
}

}  // namespace sparselets::detail
