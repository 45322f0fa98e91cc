// The coarse search: a bank of the template's turned and scaled copies runs over a small image.
#pragma once

#include <functional>
#include <optional>

#include "matching/pattern.hpp"
#include "sparselets/bank.hpp"

namespace sparselets::detail::matching {

// The poses to try on a level with cells of `reduction` pixels, and what can be expected of them.
struct ScanPlan {
  ScanPlan(const Blurred& view, const PoseRange& range, double reduction);

  // The least score that a copy which reaches `threshold` is expected to have in the scan.
  double floor(double threshold) const { return self_score * expected_score(threshold, share); }

  double factor;
  Region region;          // of the template
  bool partial = false;   // whether the template reaches past the region
  double cells = 0;       // their total weight
  double share = 0;       // of the template's variance that they keep
  double self_score = 0;  // of a perfect copy that lies between the poses
  std::vector<double> angles, scales;
  bool whole_turn;
};

class Scan {
 public:
  Scan(const Blurred& view, const ScanPlan& plan);

  // The poses that score well and about as well as their neighbours. Those that `check` turns down
  // are dropped at once, and it may improve the others.
  std::vector<Candidate> run(const Plane& level, double threshold,
                             const std::function<bool(Candidate&)>& check) const;

 private:
  // The coefficients of each pose, for the anchor in each cell of `places`.
  const float* correlate(const Plane& level, const Rect& places) const;

  // Whether a pose that is next in angle or scale is clearly better, in this cell or one beside it.
  bool outdone(const float* scores, const Rect& places, int pose, int cell) const;

  ScanPlan plan_;
  Rect extent_;  // of the filters, in cells from the anchor
  std::optional<Bank> templates_, masks_;
  std::vector<int> mask_of_;  // each pose, as symmetric shapes repeat theirs
};

}  // namespace sparselets::detail::matching
