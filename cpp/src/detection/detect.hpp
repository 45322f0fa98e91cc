#pragma once

#include "detection/plan.hpp"
#include "sparselets/detector.hpp"

namespace sparselets::detail {

// Detector::detect, which adds to the profile.
std::vector<Detection> detect(const Plan& plan, const ImageView& image,
                              const DetectOptions& options, DetectProfile& profile);

}  // namespace sparselets::detail
