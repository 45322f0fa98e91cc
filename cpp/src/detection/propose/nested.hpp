// Candidates from estimates on nested atoms.
#pragma once

#include "detection/propose/estimate.hpp"
#include "detection/rescore/screen.hpp"

namespace sparselets::detail {

// Child by child, replaces the estimate by the screen's score near the estimated place, and drops
// the positions that can no longer pass `cut`.
void screen_estimates(const Estimator& estimator, Screen& screen, int radius, double cut,
                      std::vector<Screened>& positions);

// Gives a tile the screened candidates, and the peaks, of those classes that are cheaper to
// estimate than to scan. Returns the others.
std::vector<int> estimate_classes(Search& search, int tile, const std::vector<int>& models,
                                  DetectProfile& profile);

}  // namespace sparselets::detail
