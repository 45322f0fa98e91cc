// A detector from its saved arrays (docs/formats.md), with every number checked.
#pragma once

#include "detection/filters.hpp"
#include "detection/grammar.hpp"
#include "sparselets/arrays.hpp"

namespace sparselets::detail {

DetectorBanks read_banks(const Arrays& arrays);
Grammar read_grammar(const Arrays& arrays, const DetectorBanks& banks);

}  // namespace sparselets::detail
