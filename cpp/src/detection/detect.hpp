#pragma once

#include <functional>

#include "detection/plan/search.hpp"
#include "sparselets/detector.hpp"

namespace sparselets::detail {

Plan make_plan(const Arrays& arrays, const DetectorBanks& banks);

// Calls work(search) for each group of classes that share a pyramid, with its features and tiles.
void for_each_search(const Plan& plan, const ImageView& image, const DetectOptions& options,
                     DetectProfile& profile, const std::function<void(Search&)>& work);

// Detector::detect, which adds to the profile.
std::vector<Detection> detect(const Plan& plan, const ImageView& image,
                              const DetectOptions& options, DetectProfile& profile);

}  // namespace sparselets::detail
