#include "detection/guided.hpp"

#include "support/parallel.hpp"

namespace sparselets::detail {

// A child at a time for all positions, so that its filter and its planes stay in cache.
const std::vector<Screened>& GuidedScreen::run(const Demand& demand,
                                               const std::vector<Estimator::Position>& positions) {
  left_.clear();
  for (const auto [y, x] : positions) {
    const double estimate = estimator_.at(y, x);
    const double bound = demand.gain * estimate + demand.offset;
    left_.push_back({y, x, estimate, std::max(bound - estimate - demand.allowance, 0.0)});
  }
  for (const ChildPlan& child : estimator_.plan().children) {
    if (left_.empty()) break;
    checkpoint();
    replace_child(child, demand.radius);
    std::size_t kept = 0;
    for (const Screened p : left_) {
      left_[kept] = p;
      kept += p.score + demand.allowance + p.doubt * child.unknown > demand.cut;
    }
    left_.resize(kept);
  }
  return left_;
}

void GuidedScreen::replace_child(const ChildPlan& child, int radius) {
  const Plan& plan = responses_.search.plan;
  const Edge& e = plan.grammar.edges[child.edge];
  const EdgePlan& moves = plan.edges[child.edge];
  const std::vector<std::int8_t>& weights = child.filter->bytes.weights;
  for (std::size_t i = 0; i < weights.size(); i += kByteLine) __builtin_prefetch(&weights[i]);
  estimates_.clear();
  for (const Screened& p : left_) estimates_.push_back(estimator_.child(child, p.y, p.x));
  for (std::size_t i = 0; i < left_.size(); ++i) {
    const ChildEstimate& estimate = estimates_[i];
    const int y = e.anchor_y(left_[i].y);
    const int x = e.anchor_x(left_[i].x);
    const Rect places = Rect{y, x, y + 1, x + 1}.grown(moves.y.reach, moves.x.reach);
    const int first_y = std::clamp(estimate.y, places.y0, places.y1 - 1);
    const int first_x = std::clamp(estimate.x, places.x0, places.x1 - 1);
    const auto best =
        discs_.best({e, e.octaves, y, x, places, first_y, first_x}, e.rigid() ? 0 : radius);
    left_[i].score += best.value_or(estimate.score) - estimate.score;
  }
}

}  // namespace sparselets::detail
