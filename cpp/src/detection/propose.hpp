#pragma once

#include "detection/search.hpp"

namespace sparselets::detail {

// Scores every start position of some tiles with the plan's banks. Each tile gets its peaks
// and its candidates: the positions above their model's threshold less its margin.
void propose(Search& search, const std::vector<std::size_t>& tiles, DetectProfile& profile);

}  // namespace sparselets::detail
