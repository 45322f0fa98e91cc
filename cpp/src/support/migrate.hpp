#pragma once

#include <algorithm>

#include "sparselets/arrays.hpp"

namespace sparselets::detail {

// The default threshold of a published model, whose own is set for recall. On VOC 2007 trainval,
// the F-measure of the release-4 models is flat around its peak from -0.55 to -0.4.
inline double balanced_threshold(double recall_threshold) {
  return std::max(recall_threshold, -0.5);
}

// Checks the arrays' format version, and brings them to the present one.
Arrays migrate(Arrays arrays);

}  // namespace sparselets::detail
