#pragma once

#include <algorithm>

#include "sparselets/arrays.hpp"

namespace sparselets::detail {

// The default threshold of a published model, whose own is set for recall. The F-measure of
// the release-4 models peaks here on VOC 2007 trainval.
inline double balanced_threshold(double recall_threshold) {
  return std::max(recall_threshold, -0.55);
}

// Checks the arrays' format version, and brings them to the present one.
Arrays migrate(Arrays arrays);

}  // namespace sparselets::detail
