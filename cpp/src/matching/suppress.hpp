// Drops matches that better ones overlap, by their shapes as they lie in the image.
#pragma once

#include <vector>

#include "matching/shape.hpp"

namespace sparselets::detail::matching {

// The candidates, best first, that at most `rivals` better survivors overlap by more than
// `overlap`. That is a share of the smaller shape among copies of one template. Between templates
// it is a share of the larger, so that a part of an object does not hide the whole.
std::vector<Candidate> suppress(std::vector<Candidate> candidates, const std::vector<Shape>& shapes,
                                double overlap, int rivals = 0);

}  // namespace sparselets::detail::matching
