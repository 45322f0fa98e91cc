// The best responses, found without holding them all. A bank with originals proposes with its
// sparselets and rescores, and scans exactly wherever that would be unsure or slower.
//
// Both return their work as a share of an exact scan's, by the model in cost.hpp.
#pragma once

#include <vector>

#include "banks/filters.hpp"
#include "banks/input.hpp"

namespace sparselets::detail {

double find_peaks(const BankFilters& filters, const BankInput& input, std::vector<Peak>& peaks);

double find_top_k(const BankFilters& filters, const BankInput& input, int k,
                  const std::vector<TopK>& out);

}  // namespace sparselets::detail
