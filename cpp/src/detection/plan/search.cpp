#include "detection/plan/search.hpp"

#include <cmath>

#include "detection/model/boxes.hpp"

namespace sparselets::detail {
namespace {

double window_size(const Pyramid& pyramid, const Rule& rule, int level) {
  return std::sqrt(rule.window.rows * rule.window.cols) * pyramid.cell_pixels(level);
}

}  // namespace

// A caller's bounds replace the class's own, which zooming widens.
Search::Sizes Search::sizes(int model) const {
  if (options.min_size || options.max_size)
    return {options.min_size.value_or(0), options.max_size.value_or(INFINITY)};
  const ClassModel& m = plan.grammar.models[model];
  return {m.min_size / std::max(options.zoom, 1.0), m.max_size / std::min(options.zoom, 1.0)};
}

// A caller who zooms in, or gives a smaller min_size, expects such objects.
double Search::bias(int model, const Rule& rule, int level) const {
  const ClassModel& m = plan.grammar.models[model];
  const double own = m.bias(rule.bias, level);
  if (rule.symbol != m.start) return own;
  const double below = std::min(m.size_penalty.below / std::max(options.zoom, 1.0),
                                options.min_size.value_or(INFINITY));
  const double size = window_size(*pyramid, rule, level);
  return size < below ? own - m.size_penalty.rate * std::log2(below / size) : own;
}

bool Search::admits(int model, const Rule& rule, int level) const {
  const double size = window_size(*pyramid, rule, level);
  const Sizes wanted = sizes(model);
  if (!regresses_first(model)) return wanted.hold(size);
  // Regression changes a size by these factors at most, but for the first and the last level,
  // which find all the objects beyond them.
  const SearchSettings& own = plan.settings[model];
  const ClassModel& m = plan.grammar.models[model];
  return (size * own.least_regressed <= wanted.most || level == m.first_start_level()) &&
         (size * own.most_regressed >= wanted.least || level == pyramid->end_for(m.pyramid) - 1);
}

bool Search::scans(int model, int level) const {
  const Grammar& g = plan.grammar;
  if (level < g.models[model].first_start_level()) return false;
  if (level >= pyramid->end_for(g.models[model].pyramid)) return false;
  return std::any_of(g.components(model).begin(), g.components(model).end(),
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

bool Search::clip(int model, Box& box) const {
  if (plan.grammar.models[model].clips)
    box = intersection(box, {1, 1, double(image.cols), double(image.rows)});
  return width(box) > 0 && height(box) > 0;
}

bool Search::obeys(int model, const Rule& rule, int level, int y, int x) const {
  if (!options.within && options.avoid.empty()) return true;
  Box box = window(rule, level, y, x);
  if (!clip(model, box)) return false;
  const auto near = [&](const Box& other) {
    return overlap(box, inclusive(other)) >= options.overlap;
  };
  if (options.within && !near(*options.within)) return false;
  return std::none_of(options.avoid.begin(), options.avoid.end(), near);
}

}  // namespace sparselets::detail
