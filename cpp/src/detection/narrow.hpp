#pragma once

#include "detection/grammar.hpp"

namespace sparselets::detail {

// A detector with sparselets scans in 16 bits and settles its detections in floats. This marks the
// grammar so, and widens each filter's slack and each model's margin by the rounding.
void plan_narrow_scans(Grammar& grammar);

}  // namespace sparselets::detail
