#pragma once

#include <algorithm>

#include "sparselets/arrays.hpp"

namespace sparselets::detail {

// The default threshold of a published model, whose own is set for recall. A model with its own
// below -1 separated its objects poorly, and gives more false alarms at any score. The constants
// are from VOC 2007 trainval.
inline double balanced_threshold(double recall_threshold) {
  return std::max(recall_threshold, -0.6 + 0.3 * std::clamp(-1 - recall_threshold, 0.0, 1.0));
}

// Checks the arrays' format version, and brings them to the present one.
Arrays migrate(Arrays arrays);

}  // namespace sparselets::detail
