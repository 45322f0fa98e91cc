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

class GuidedScreen {
 public:
  GuidedScreen(TileResponses& responses, const Estimator& estimator)
      : responses_(responses), discs_(responses), estimator_(estimator) {}

  // Starts to fetch the filters of the estimator's rule, which the estimate has pushed out of
  // cache.
  void prefetch() const;

  // The screened score at a position of the estimator's rule, without biases. It gives up with
  // kNoScore once the true one is no longer expected to pass the cut.
  double score(const Demand& demand, int y, int x);

 private:
  double child_score(int edge, int y, int x, const ChildEstimate& estimate, int radius);

  TileResponses& responses_;
  Discs discs_;
  const Estimator& estimator_;
};

}  // namespace sparselets::detail
