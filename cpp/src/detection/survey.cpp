#include "detection/survey.hpp"

#include <cmath>
#include <map>

#include "detection/detect.hpp"
#include "detection/propose/nested.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

// A star model's position follows from the anchor of its first child.
SurveyedPosition position_of(const Plan& plan, const Detection& d) {
  const Grammar& g = plan.grammar;
  const ClassModel& m = g.models[d.model];
  const Edge& e = g.children(g.components(d.model)[d.component])[0];
  const Placement& p = (plan.filters[e.target].role == Role::kRoot ? d.roots : d.parts)[0];
  const Rect at = e.parents(Rect{0, 0, 1, 1}.moved(p.y + p.dy, p.x + p.dx));
  return {d.model, d.component, p.level + e.octaves * m.pyramid.levels_per_octave,
          at.y0,   at.x0,       d.score};
}

class Surveyor {
 public:
  Surveyor(const Plan& plan, const std::vector<Detection>& detections, int spacing)
      : plan_(plan), spacing_(spacing) {
    for (const ClassPlan& own : plan.classes) {
      result.points = std::max(result.points, int(own.points.size()));
    }
    result.cells.resize(plan.classes.size());
    for (const Detection& d : detections) {
      if (plan.classes[d.model].points.empty()) continue;
      const SurveyedPosition p = position_of(plan, d);
      detections_[{p.model, p.component, p.level}].push_back(p);
    }
  }

  void add_tile(const Search& search, const Tile& tile);

  Survey result;

 private:
  void choose_positions(int model, int component, int level, const Rect& rect);

  const Plan& plan_;
  int spacing_;
  std::ptrdiff_t skipped_ = 0;
  std::map<std::array<int, 3>, std::vector<SurveyedPosition>> detections_;
};

void Surveyor::choose_positions(int model, int component, int level, const Rect& rect) {
  for (const SurveyedPosition& p : detections_[{model, component, level}]) {
    if (rect.contains(p.y, p.x)) result.positions.push_back(p);
  }
  if (spacing_ == 0) return;
  for (; skipped_ < rect.area(); skipped_ += spacing_) {
    const int y = rect.y0 + int(skipped_ / rect.cols());
    const int x = rect.x0 + int(skipped_ % rect.cols());
    result.positions.push_back({model, component, level, y, x, NAN});
  }
  skipped_ -= rect.area();
}

void Surveyor::add_tile(const Search& search, const Tile& tile) {
  std::vector<Choice> choices;
  for (const int model : search.models) {
    if (!search.scans(model, tile.level)) continue;
    result.cells[model] += search.cells(tile);
    const int points = int(plan_.classes[model].points.size());
    for (int point = 0; point < points; ++point) choices.push_back({model, point});
  }
  DetectProfile unused;
  TileResponses responses(search, tile, tile.rect);
  Estimator estimator(responses, choices, unused);
  Screen screen(responses);
  std::vector<std::size_t> starts;  // of each component's positions, in the class at hand
  for (const Choice& choice : choices) {
    const OperatingPoint& point = plan_.settings[choice.model].points[choice.point];
    if (choice.point == 0) starts = {result.positions.size()};
    for (int component = 0; component < int(point.offsets.size()); ++component) {
      checkpoint();
      if (choice.point == 0) {
        choose_positions(choice.model, component, tile.level,
                         estimator.positions_of(choice.model, component));
        starts.push_back(result.positions.size());
        result.estimates.resize(starts.back() * result.points, NAN);
        result.screened.resize(starts.back() * result.points, NAN);
      }
      if (starts[component] == starts[component + 1]) continue;
      estimator.estimate(choice, component);
      for (std::size_t i = starts[component]; i < starts[component + 1]; ++i) {
        SurveyedPosition& p = result.positions[i];
        const std::size_t at = i * result.points + choice.point;
        p.bias = estimator.bias();
        result.estimates[at] = float(estimator.at(p.y, p.x));
        if (std::isnan(p.score)) continue;
        std::vector<Screened> screened = {{p.y, p.x, estimator.at(p.y, p.x)}};
        screen_estimates(estimator, screen, point.radius, kNoScore, screened);
        result.screened[at] = float(screened.empty() ? kNoScore : screened[0].score);
      }
    }
  }
}

}  // namespace

Survey survey(const Plan& plan, const ImageView& image, const DetectOptions& options,
              const std::vector<Detection>& detections, int spacing) {
  Surveyor surveyor(plan, detections, spacing);
  DetectProfile unused;
  for_each_search(plan, image, options, unused, [&](const Search& search) {
    for (const Tile& tile : search.tiles) surveyor.add_tile(search, tile);
  });
  return std::move(surveyor.result);
}

}  // namespace sparselets::detail
