#include "detection/dense.hpp"

#include "detection/boxes.hpp"

namespace sparselets::detail {

BoxWeights regressed_shifts(const Candidate& c, TileResponses& responses) {
  const Rule& rule = responses.search.plan.grammar.rules[c.rule];
  BoxWeights shifts = rule.regression;
  for (int k = 0; k < 4 && rule.regressor >= 0; ++k) {
    float response = 0;
    responses.respond(rule.regressor + k, 0, c.y, c.x, c.x + 1, &response);
    shifts[k] += response;
  }
  return shifts;
}

std::optional<Box> regressed_box(const Candidate& c, TileResponses& responses) {
  const Search& s = responses.search;
  const CellBox& cells = s.plan.grammar.rules[c.rule].window;
  const Box window =
      s.pyramid->box(responses.tile.level, {c.y + cells.y, c.x + cells.x, cells.rows, cells.cols});
  const BoxWeights shifts = regressed_shifts(c, responses);
  const double w = width(window), h = height(window);
  Box box{window.x1 + shifts[0] * w, window.y1 + shifts[1] * h, window.x2 + shifts[2] * w,
          window.y2 + shifts[3] * h};
  if (s.plan.grammar.models[c.model].clips) clip(box, s.image);
  if (width(box) > 0 && height(box) > 0 && s.sizes(c.model).hold(std::sqrt(area(box)))) return box;
  return {};
}

}  // namespace sparselets::detail
