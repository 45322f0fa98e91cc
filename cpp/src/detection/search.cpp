#include "detection/search.hpp"

#include <cmath>

#include "detection/boxes.hpp"

namespace sparselets::detail {

// A caller's bounds replace the class's own, which zooming widens.
Search::Sizes Search::sizes(int model) const {
  if (options.min_size || options.max_size)
    return {options.min_size.value_or(0), options.max_size.value_or(INFINITY)};
  const ClassModel& m = plan.grammar.models[model];
  return {m.min_size / std::max(options.zoom, 1.0), m.max_size / std::min(options.zoom, 1.0)};
}

bool Search::admits(int model, const Rule& rule, int level) const {
  const double size = std::sqrt(rule.window.rows * rule.window.cols) * pyramid->cell_pixels(level);
  const Sizes wanted = sizes(model);
  if (!regresses_first(model)) return wanted.hold(size);
  // Regression changes a size by these factors at most, but for the first and the last level,
  // which find all the objects beyond them.
  constexpr double kLeastRegressed = 0.3, kMostRegressed = 2.4;
  const ClassModel& m = plan.grammar.models[model];
  return (size * kLeastRegressed <= wanted.most || level == m.first_start_level()) &&
         (size * kMostRegressed >= wanted.least || level == pyramid->end_for(m.pyramid) - 1);
}

bool Search::scans(int model, int level) const {
  const Grammar& g = plan.grammar;
  if (level < g.models[model].first_start_level()) return false;
  if (level >= pyramid->end_for(g.models[model].pyramid)) return false;
  const Symbol& start = g.symbols[g.models[model].start];
  return std::any_of(g.rules.begin() + start.first_rule, g.rules.begin() + start.last_rule,
                     [&](const Rule& rule) { return admits(model, rule, level); });
}

Rect Search::positions(int model, const Rule& rule, int level, const Rect& needed) const {
  const Grammar& g = plan.grammar;
  const ClassModel& m = g.models[model];
  Rect rect = needed;
  for (int i = rule.first_edge; i < rule.last_edge && !rect.empty(); ++i) {
    const Edge& e = g.edges[i];
    const int below = level - e.octaves * pyramid->spec.levels_per_octave;
    if (below < m.first_level()) return {};
    const Rect extent = pyramid->extent(below);
    const FilterSlot* f = e.to_filter && e.rigid() ? &g.filters[e.target] : nullptr;
    rect = rect & e.parents(f ? m.fitting(extent, f->rows, f->cols) : plan.domain(model, extent));
  }
  return rect.empty() ? Rect{} : rect;
}

bool Search::window(int model, const Rule& rule, int level, int y, int x, Box& box) const {
  const CellBox& w = rule.window;
  box = pyramid->box(level, {y + w.y, x + w.x, w.rows, w.cols});
  return !plan.grammar.models[model].clips || clip(box, image);
}

bool Search::obeys(int model, const Rule& rule, int level, int y, int x) const {
  Box box;
  if (!window(model, rule, level, y, x, box)) return false;
  const auto near = [&](const Box& other) {
    return overlap(box, inclusive(other)) >= options.overlap;
  };
  if (options.within && !near(*options.within)) return false;
  return std::none_of(options.avoid.begin(), options.avoid.end(), near);
}

}  // namespace sparselets::detail
