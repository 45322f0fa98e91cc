// From a picture of any size to the descriptor that a classifier's SVM sees.
#pragma once

#include <array>
#include <cstdint>

#include "sparselets/views.hpp"

namespace sparselets::detail {

class Describer {
 public:
  virtual ~Describer() = default;

  virtual std::int64_t length() const = 0;

  // Writes `length` values. NaN stands for one that the picture does not have.
  virtual void describe(const ImageView& image, float* out) const = 0;
};

// The rows and columns at which a picture has the area of a square with the side `size`, as
// multiples of `step`. A long strip is squeezed.
std::array<int, 2> size_of_equal_area(int rows, int cols, int size, int step = 1);

// Throws unless `size` is from the smallest that is of use to `largest`.
void check_image_size(int size, int largest);

}  // namespace sparselets::detail
