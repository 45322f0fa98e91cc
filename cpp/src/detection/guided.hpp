// The screen of estimated positions. Child by child, the original filter replaces the estimate:
// in 8 bits, and only near the place that the estimate gave it.
#pragma once

#include "detection/discs.hpp"
#include "detection/estimate.hpp"

namespace sparselets::detail {

// What is asked of the positions of one rule, apart from its biases.
struct Demand {
  double cut;  // that a score must pass
  double gain, offset, allowance;
  int radius;
};

// A position of the estimator's rule. Its score is without biases.
struct Screened {
  int y, x;
  double score = 0;
  double doubt = 0;  // by which the children that are still estimated may fall short
};

class GuidedScreen {
 public:
  GuidedScreen(TileResponses& responses, const Estimator& estimator)
      : responses_(responses), discs_(responses), estimator_(estimator) {}

  // The positions whose true scores are still expected to pass the cut, with their screened ones.
  const std::vector<Screened>& run(const Demand& demand,
                                   const std::vector<Estimator::Position>& positions);

 private:
  void replace_child(const ChildPlan& child, int radius);

  TileResponses& responses_;
  Discs discs_;
  const Estimator& estimator_;
  std::vector<Screened> left_;
  std::vector<ChildEstimate> estimates_;
};

}  // namespace sparselets::detail
