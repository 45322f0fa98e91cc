// The work of detection for each cell of a root's level, in the unit of banks/cost.hpp, and the
// choices that follow from it. The model is fixed, so they repeat on every machine.
#pragma once

#include "detection/plan/plan.hpp"

namespace sparselets::detail {

inline constexpr int kScan = -1;  // as a point: the class is scanned with its banks

// A class, and the operating point at which it is to run.
struct Choice {
  int model, point;
};

void add_costs(Plan& plan);

struct Schedule {
  std::vector<Choice> choices;
  double cost = 0;  // without the pyramid
};

// The cheapest way to run some classes together, each at its threshold.
Schedule cheapest_schedule(const Plan& plan, const std::vector<int>& models,
                           const std::vector<double>& thresholds);

// More candidates than this, in so many cells, cost more than a scan.
double most_candidates(const Plan& plan, const Choice& choice, double threshold, double cells);

}  // namespace sparselets::detail
