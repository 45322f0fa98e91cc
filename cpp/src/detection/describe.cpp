#include "detection/describe.hpp"

#include <cmath>

#include "detection/model/boxes.hpp"

namespace sparselets::detail {
namespace {

// Adds the rule's and its regressors' shifts to `shift`, which is in units of w and h.
Box shifted(const Box& b, double w, double h, BoxWeights shift, const Candidate& c,
            TileResponses& responses) {
  const Rule& rule = responses.search.plan.grammar.rules[c.rule];
  for (int k = 0; k < 4; ++k) {
    float response = 0;
    if (rule.regressor >= 0) responses.respond(rule.regressor + k, 0, c.y, c.x, c.x + 1, &response);
    shift[k] += rule.regression[k] + response;
  }
  return {b.x1 + shift[0] * w, b.y1 + shift[1] * h, b.x2 + shift[2] * w, b.y2 + shift[3] * h};
}

// Moves a clipped window as the places of the rule's filters, and its regressors, suggest.
Box regress(const Box& b, const Candidate& c, const std::vector<Placement>& filters,
            TileResponses& responses) {
  const Grammar& g = responses.search.plan.grammar;
  const double w = b.x2 - b.x1;
  const double h = b.y2 - b.y1;
  BoxWeights shift{};
  for (std::size_t i = 0; i < filters.size(); ++i) {
    const Box& p = filters[i].box;
    const double dx = (p.x1 + (p.x2 - p.x1) / 2 - (b.x1 + w / 2)) / w;
    const double dy = (p.y1 + (p.y2 - p.y1) / 2 - (b.y1 + h / 2)) / h;
    const Edge& e = g.children(g.rules[c.rule])[int(i)];
    for (int k = 0; k < 4; ++k) shift[k] += dx * e.regression_x[k] + dy * e.regression_y[k];
  }
  return shifted(b, w, h, shift, c, responses);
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

std::optional<Box> regressed_box(const Candidate& c, TileResponses& responses) {
  const Search& s = responses.search;
  const Box window = s.window(s.plan.grammar.rules[c.rule], responses.tile.level, c.y, c.x);
  Box box = shifted(window, width(window), height(window), {}, c, responses);
  if (s.clip(c.model, box) && s.sizes(c.model).hold(std::sqrt(area(box)))) return box;
  return {};
}

std::optional<Detection> describe(const Candidate& c, const std::vector<Placement>& filters,
                                  TileResponses& responses) {
  const Search& s = responses.search;
  const Grammar& g = s.plan.grammar;
  const ClassModel& model = g.models[c.model];
  Detection d{};
  d.box = s.window(g.rules[c.rule], responses.tile.level, c.y, c.x);
  s.clip(c.model, d.box);
  if (s.options.regress && model.regresses && !model.regresses_first) {
    d.box = regress(d.box, c, filters, responses);
    if (!s.clip(c.model, d.box)) return {};
  }
  d.score = c.score;
  const ClassPlan& own = s.plan.classes[c.model];
  d.proposal = own.rounded && own.proposer == ProposerKind::kExactScan ? c.score : c.proposal;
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
