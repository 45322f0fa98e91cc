#pragma once

#include <optional>

#include "detection/parse.hpp"

namespace sparselets::detail {

// The detection of a final candidate, with its box regressed if that is asked for; none if nothing
// of it is left in the image. Boxes are 1-based and inclusive.
std::optional<Detection> describe(const Candidate& candidate, Parser& parser,
                                  TileResponses& responses);

}  // namespace sparselets::detail
