// How a class's detections are looked for. Compression fits these, and they are saved with the
// model. python/sparselets/detection/search.py describes each.
#pragma once

#include <array>
#include <cmath>
#include <vector>

namespace sparselets::detail {

inline constexpr int kMaxEstimatedReach = 6;
inline constexpr std::array<double, 8> kDensities = {3, 1, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001};

// The numbers are those of saved models.
enum class ProposerKind { kExactScan = 0, kSparseletScan = 1, kNestedEstimates = 2 };

struct SparseletSettings {
  double margin, span, allowance, least_shortfall;
  int reach, radius;
};

struct OperatingPoint {
  int part_atoms, root_atoms, stride_y, stride_x, reach, radius;
  double span, gain, allowance, offset_discount, allowance_discount, weak, strong;
  std::vector<double> offsets;
  std::array<double, kDensities.size()> thresholds;

  // The share of the discounts that applies.
  double weakness(double threshold) const {
    if (threshold >= strong) return 0;
    return threshold <= weak ? 1 : (strong - threshold) / (strong - weak);
  }
};

struct SearchSettings {
  ProposerKind proposer;
  double rounding_deviations, error_deviations, inflation, peak_stretch;
  double least_regressed, most_regressed;
  SparseletSettings sparselets;
  std::vector<OperatingPoint> points;

  // Bounds are fitted near the threshold, and strong candidates exceed them more often. Those are
  // few, so their bounds are raised, and they are not suppressed unseen.
  double inflated(double bound, double threshold) const {
    return bound > threshold && std::isfinite(threshold) ? bound + inflation * (bound - threshold)
                                                         : bound;
  }
};

}  // namespace sparselets::detail
