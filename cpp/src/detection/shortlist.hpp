#pragma once

#include "detection/search.hpp"

namespace sparselets::detail {

// Gives a tile the screened candidates, and the peaks, of the classes that are cheaper to estimate
// than to scan. Returns the other classes that have windows there.
std::vector<int> shortlist(Search& search, int tile, DetectProfile& profile);

}  // namespace sparselets::detail
