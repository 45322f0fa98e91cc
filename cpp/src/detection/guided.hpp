// The screen of estimated positions. Child by child, the original filter replaces the estimate:
// a root exactly, and a part in 8 bits near the place that the estimate gave it.
#pragma once

#include "detection/discs.hpp"
#include "detection/estimate.hpp"

namespace sparselets::detail {

class GuidedScreen {
 public:
  GuidedScreen(TileResponses& responses, const Estimator& estimator)
      : responses_(responses), discs_(responses), estimator_(estimator) {}

  // The screened score at a position of the estimator's rule, without biases. The true one is
  // expected under `bound`; this gives up with kNoScore when it is no longer expected over `cut`.
  double score(const OperatingPoint& point, int y, int x, double bound, double cut);

 private:
  double child_score(int edge, int y, int x, const ChildEstimate& estimate, int radius);

  TileResponses& responses_;
  Discs discs_;
  const Estimator& estimator_;
};

}  // namespace sparselets::detail
