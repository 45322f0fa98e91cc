// Moves a pose to the nearest peak of the correlation coefficient, by Gauss-Newton steps.
#pragma once

#include <array>
#include <functional>

#include "matching/pattern.hpp"

namespace sparselets::detail::matching {

// Writes the image's values and slopes at the points, each moved by the map.
using Sampler = std::function<void(const Points&, const Affine&, const Samples&)>;

struct FitPlan {
  double cell;      // the distance between points, in the template's pixels
  int most_points;  // past this, a sample stands for them
  Region region = {};

  // Most fits follow the image's slopes, which also show where background comes under the mask.
  // Noise draws those towards half pixels, so the last fit follows the template's.
  bool last = false;
};

class Fit {
 public:
  Fit(const Blurred& view, const FitPlan& plan, const PoseRange& range);

  // Whether the candidate can still reach `threshold`. If so, it gets its better pose and score.
  bool refine(Candidate& candidate, const Sampler& sample, const Box& frame,
              double threshold) const;

  // Equal for poses that this fit cannot tell apart.
  std::array<std::int64_t, 4> bin(const Pose& pose) const;

 private:
  struct Step;

  // The poses here have the pivot's place for their centre.
  Step measure(const Pose& pose, const Sampler& sample, const Box& frame) const;
  Pose moved(const Pose& pose, const Step& step, double share) const;

  // Gives points outside the frame the values that the others lead one to expect.
  void fill_outside(const Affine& map, const Box& frame, float* values) const;

  PoseRange range_;
  FitPlan plan_;
  double share_ = 0, self_score_ = 0;
  double sampling_error_ = 0;  // of a score near 0
  Point pivot_;
  double radius_ = 1;
  Cells cells_;  // counted from the pivot, with weights that sum to 1 and values of variance 1
  std::vector<float> across_, down_;  // the slopes of those values
};

}  // namespace sparselets::detail::matching
