// A detector from its saved arrays (docs/formats.md), with every number checked.
#pragma once

#include "detection/model/filters.hpp"
#include "detection/model/grammar.hpp"
#include "detection/model/settings.hpp"
#include "sparselets/arrays.hpp"

namespace sparselets::detail {

DetectorBanks read_banks(const Arrays& arrays);
Grammar read_grammar(const Arrays& arrays, const DetectorBanks& banks);
std::vector<SearchSettings> read_settings(const Arrays& arrays, const Grammar& grammar);

}  // namespace sparselets::detail
