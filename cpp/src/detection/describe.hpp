#pragma once

#include <optional>

#include "detection/rescore/parse.hpp"

namespace sparselets::detail {

// The detection of a final candidate, with its box regressed if that is asked for; none if nothing
// of it is left in the image. Boxes are 1-based and inclusive.
std::optional<Detection> describe(const Candidate& candidate, const std::vector<Placement>& filters,
                                  TileResponses& responses);

// For a class that is regressed first: a candidate's box, from its whole window and then clipped.
// Nothing if it is empty or not of a size that is wanted.
std::optional<Box> regressed_box(const Candidate& candidate, TileResponses& responses);

}  // namespace sparselets::detail
