#include "detection/describe.hpp"

#include <cmath>

#include "detection/boxes.hpp"
#include "detection/dense.hpp"

namespace sparselets::detail {
namespace {

// Moves a clipped window as the places of the rule's filters, and its regressors, suggest.
Box regress(const Box& b, const Candidate& c, const std::vector<Placement>& filters,
            TileResponses& responses) {
  const Grammar& g = responses.search.plan.grammar;
  const Rule& rule = g.rules[c.rule];
  const double w = b.x2 - b.x1;
  const double h = b.y2 - b.y1;
  BoxWeights shift{};
  for (std::size_t i = 0; i < filters.size(); ++i) {
    const Box& p = filters[i].box;
    const double dx = (p.x1 + (p.x2 - p.x1) / 2 - (b.x1 + w / 2)) / w;
    const double dy = (p.y1 + (p.y2 - p.y1) / 2 - (b.y1 + h / 2)) / h;
    const Edge& e = g.edges[rule.first_edge + i];
    for (int k = 0; k < 4; ++k) shift[k] += dx * e.regression_x[k] + dy * e.regression_y[k];
  }
  const BoxWeights own = regressed_shifts(c, responses);
  for (int k = 0; k < 4; ++k) shift[k] += own[k];
  return {b.x1 + shift[0] * w, b.y1 + shift[1] * h, b.x2 + shift[2] * w, b.y2 + shift[3] * h};
}

void copy_features(Detection& d, TileResponses& responses) {
  const Search& s = responses.search;
  for (const auto* places : {&d.roots, &d.parts}) {
    for (const Placement& p : *places) {
      const FilterSlot& f = s.plan.filters[p.filter];
      const int depth = (responses.tile.level - p.level) / s.pyramid->spec.levels_per_octave;
      responses.copy_features(depth, {p.y, p.x, p.y + f.rows, p.x + f.cols}, d.features);
    }
  }
}

}  // namespace

std::optional<Detection> describe(const Candidate& c, Parser& parser, TileResponses& responses) {
  const Search& s = responses.search;
  const Grammar& g = s.plan.grammar;
  const ClassModel& model = g.models[c.model];
  std::vector<Placement> filters;
  if (parser.score(c, &filters) == kNoScore) return {};

  Detection d{};
  s.window(c.model, g.rules[c.rule], responses.tile.level, c.y, c.x, d.box);
  if (s.options.regress && model.regresses && !model.regresses_first) {
    d.box = regress(d.box, c, filters, responses);
    if (model.clips && !clip(d.box, s.image)) return {};
    if (!(width(d.box) > 0 && height(d.box) > 0)) return {};
  }
  d.score = c.score;
  d.proposal = s.plan.classes[c.model].mode == Mode::kRounded ? c.score : c.proposal;
  d.model = c.model;
  d.component = c.rule - g.symbols[model.start].first_rule;
  d.angle = g.rules[c.rule].angle;
  const Calibration& calibration = model.calibration;
  d.probability = calibration.slope > 0 ? 1 / (1 + std::exp(-calibration.log_odds(d.score))) : NAN;
  for (const Placement& p : filters) {
    (s.plan.filters[p.filter].role == Role::kRoot ? d.roots : d.parts).push_back(p);
  }
  if (s.options.with_features) copy_features(d, responses);
  return d;
}

}  // namespace sparselets::detail
