#include "detection/guided.hpp"

namespace sparselets::detail {

void GuidedScreen::prefetch() const {
  const Plan& plan = responses_.search.plan;
  for (const ChildPlan& child : estimator_.plan().children) {
    const std::vector<std::int8_t>& weights = child.filter->bytes.weights;
    __builtin_prefetch(&plan.edges[child.edge]);
    for (std::size_t i = 0; i < weights.size(); i += kByteLine) __builtin_prefetch(&weights[i]);
  }
}

double GuidedScreen::score(const Demand& demand, int y, int x) {
  double score = estimator_.at(y, x);
  const double bound = demand.gain * score + demand.offset;
  const double doubt = std::max(bound - score - demand.allowance, 0.0);
  for (const ChildPlan& child : estimator_.plan().children) {
    const ChildEstimate estimate = estimator_.child(child, y, x);
    score += child_score(child.edge, y, x, estimate, demand.radius) - estimate.score;
    if (!(score + demand.allowance + doubt * child.unknown > demand.cut)) return kNoScore;
  }
  return score;
}

double GuidedScreen::child_score(int edge, int y, int x, const ChildEstimate& estimate,
                                 int radius) {
  const Plan& plan = responses_.search.plan;
  const Edge& e = plan.grammar.edges[edge];
  const int anchor_y = e.anchor_y(y);
  const int anchor_x = e.anchor_x(x);
  const Rect places = Rect{anchor_y, anchor_x, anchor_y + 1, anchor_x + 1}.grown(
      plan.edges[edge].y.reach, plan.edges[edge].x.reach);
  const MoveQuery query{e,
                        e.octaves,
                        anchor_y,
                        anchor_x,
                        places,
                        std::clamp(estimate.y, places.y0, places.y1 - 1),
                        std::clamp(estimate.x, places.x0, places.x1 - 1)};
  return discs_.best(query, e.rigid() ? 0 : radius).value_or(estimate.score);
}

}  // namespace sparselets::detail
