#include "detection/rescore/parse.hpp"

#include "support/parallel.hpp"

namespace sparselets::detail {

double Parser::score(const Candidate& c, std::vector<Placement>* filters) {
  model_ = c.model;
  return rule(c.rule, 0, c.y, c.x, filters);
}

double Parser::rule(int index, int depth, int y, int x, std::vector<Placement>* filters) {
  const ClassModel& model = g_.models[model_];
  const Rule& r = g_.rules[index];
  double total = s_.bias(model_, r, level(depth));
  for (int i = r.first_edge; i < r.last_edge; ++i) {
    const Edge& e = g_.edges[i];
    const int below = depth + e.octaves;
    const Scored best = move(i, depth, y, x);
    if (best.score == kNoScore) return kNoScore;
    total += best.score + model.bias(e.bias, level(below));
    if (!filters) continue;
    if (e.to_filter) {
      const FilterSlot& f = g_.filters[e.target];
      const CellBox cells{double(best.y), double(best.x), double(f.rows), double(f.cols)};
      filters->push_back({s_.pyramid->box(level(below), cells), e.target, level(below), best.y,
                          best.x, e.anchor_y(y) - best.y, e.anchor_x(x) - best.x});
    } else {
      rule(symbol(e.target, below, best.y, best.x).rule, below, best.y, best.x, filters);
    }
  }
  return total;
}

Parser::Choice Parser::symbol(int index, int depth, int y, int x) {
  const auto [entry, added] = symbols_.try_emplace({index, depth, y, x}, Choice{kNoScore, 0});
  Choice& choice = entry->second;
  if (!added) return choice;
  checkpoint();
  for (int r = g_.symbols[index].first_rule; r < g_.symbols[index].last_rule; ++r) {
    const double score = rule(r, depth, y, x, nullptr);
    if (score > choice.score) choice = {score, r};
  }
  return choice;
}

// The best place of a child of the parent at (y, x).
Scored Parser::move(int edge, int depth, int y, int x) {
  const ClassModel& model = g_.models[model_];
  const Edge& e = g_.edges[edge];
  const EdgePlan& moves = s_.plan.edges[edge];
  const int below = depth + e.octaves;
  const int ay = e.anchor_y(y);
  const int ax = e.anchor_x(x);
  if (level(below) < model.first_level()) return {kNoScore, ay, ax};
  const Rect extent = s_.pyramid->extent(level(below));
  const Rect domain = s_.plan.domain(model_, extent);
  if (!domain.contains(ay, ax)) return {kNoScore, ay, ax};

  const Rect reachable = Rect{ay, ax, ay + 1, ax + 1}.grown(moves.y.reach, moves.x.reach);
  if (!e.to_filter) return move_symbol(e, below, ay, ax, reachable & domain);
  const FilterSlot& f = g_.filters[e.target];
  const Rect places = reachable & model.fitting(extent, f.rows, f.cols);
  if (places.empty()) return {kNoScore, ay, ax};
  return source_.best_move({e, below, ay, ax, places,
                            std::clamp(ay - moves.y.cheapest, places.y0, places.y1 - 1),
                            std::clamp(ax - moves.x.cheapest, places.x0, places.x1 - 1)});
}

Scored Parser::move_symbol(const Edge& e, int depth, int ay, int ax, const Rect& places) {
  Scored best{kNoScore, ay, ax};
  for (int x = places.x0; x < places.x1; ++x) {
    for (int y = places.y0; y < places.y1; ++y) {
      const double score =
          symbol(e.target, depth, y, x).score - e.y.cost(ay - y) - e.x.cost(ax - x);
      if (score > best.score) best = {score, y, x};
    }
  }
  return best;
}

}  // namespace sparselets::detail
