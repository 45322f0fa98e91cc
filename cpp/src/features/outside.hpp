// Features whose maps come from a FeatureKind. The core makes the pyramid: it gives the kind the
// image at the scale of each level, and cuts large ones into windows.
#pragma once

#include "features/kind.hpp"

namespace sparselets::detail {

// Throws if the kind's spec is impossible. Kinds with equal ids share their pyramids.
FeaturesPtr outside_features(const std::string& id, std::shared_ptr<const FeatureKind> kind);

}  // namespace sparselets::detail
