// What operating points are fitted to: their estimates beside the true scores.
#pragma once

#include "detection/plan/plan.hpp"
#include "sparselets/detector.hpp"

namespace sparselets::detail {

struct SurveyedPosition {
  int model, component;
  int level, y, x;
  double score;  // NaN in the background
  double bias = 0;
};

struct Survey {
  std::vector<SurveyedPosition> positions;

  // By position and point, without the bias. Only detections are screened. NaN where a class lacks
  // the point.
  int points = 0;
  std::vector<float> estimates, screened;

  std::vector<double> cells;  // by class: of the levels that it scans
};

// Of some detections, which must be those of the same options, and of every `spacing`-th position
// of each component if that is not 0.
Survey survey(const Plan& plan, const ImageView& image, const DetectOptions& options,
              const std::vector<Detection>& detections, int spacing);

}  // namespace sparselets::detail
