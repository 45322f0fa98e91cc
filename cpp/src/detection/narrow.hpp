#pragma once

#include "detection/grammar.hpp"

namespace sparselets::detail {

// A detector with sparselets scans in 16 bits and settles its detections in floats. This marks the
// grammar so, sets each model's rounding and widens each filter's slack. If rounding would drown a
// model's scores, nearly every position would need settling, so the grammar is left to floats.
void plan_narrow_scans(Grammar& grammar);

}  // namespace sparselets::detail
