#pragma once

#include <string>
#include <vector>

#include "sparselets/arrays.hpp"

namespace sparselets::detail {

// A list of names, numbers or truth values as text.
std::vector<std::string> label_texts(const Array& labels);

}  // namespace sparselets::detail
