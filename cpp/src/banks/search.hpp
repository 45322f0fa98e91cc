// The best responses, found without holding them all.
#pragma once

#include <vector>

#include "banks/filters.hpp"
#include "banks/input.hpp"

namespace sparselets::detail {

std::vector<Peak> find_peaks(const Scanner& scanner, const BankInput& input);

// A bank with originals proposes with its sparselets and rescores, and scans exactly wherever that
// would be unsure or slower. Returns the work as a share of an exact scan's, by cost.hpp's model.
double find_top_k(const BankFilters& filters, const BankInput& input, int k,
                  const std::vector<TopK>& out);

}  // namespace sparselets::detail
