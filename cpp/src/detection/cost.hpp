// The work of detection for each cell of a root's level, in the unit of banks/cost.hpp, and the
// choices that follow from it. The model is fixed, so they repeat on every machine.
#pragma once

#include "detection/search.hpp"

namespace sparselets::detail {

inline constexpr int kScan = -1;  // as a point: the class is scanned with its banks

// A class, and the operating point at which it is to run.
struct Choice {
  int model, point;
};

ClassCosts class_costs(const Plan& plan, int model);

// The cheapest way to run, all together, the classes that have windows on a level.
std::vector<Choice> choose_points(const Search& search, int level);

// More candidates than this, in so many cells, cost more than a scan.
double most_candidates(const Plan& plan, const Choice& choice, double threshold, double cells);

// Of a search of all classes at these thresholds, without the pyramid.
double search_cost(const Plan& plan, const std::vector<double>& thresholds);

// Of one response of a filter of so many numbers, for a candidate.
double response_cost(double numbers);

}  // namespace sparselets::detail
