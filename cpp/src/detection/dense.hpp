// Boxes that are regressed before they are suppressed.
#pragma once

#include "detection/responses.hpp"

namespace sparselets::detail {

// The shifts of a box's sides that a candidate's rule and its regressors give, in box sides.
BoxWeights regressed_shifts(const Candidate& candidate, TileResponses& responses);

// From the whole window, and then clipped. Nothing if it is empty or not of a size that is wanted.
std::optional<Box> regressed_box(const Candidate& candidate, TileResponses& responses);

}  // namespace sparselets::detail
