#pragma once

#include "detection/plan/search.hpp"

namespace sparselets::detail {

// Rescores, suppresses and regresses candidates. Boxes are 1-based and inclusive.
std::vector<Detection> select(const Search& search, std::vector<Candidate> candidates,
                              DetectProfile& profile);

}  // namespace sparselets::detail
