#include "scenes/describer.hpp"

#include <algorithm>
#include <cmath>

#include "support/check.hpp"

namespace sparselets::detail {

std::array<int, 2> size_of_equal_area(int rows, int cols, int size, int step) {
  constexpr double kMaxAspect = 4;
  require(rows > 0 && cols > 0, "the image is empty");
  const double stretch = std::sqrt(std::clamp(double(cols) / rows, 1 / kMaxAspect, kMaxAspect));
  const auto rounded = [&](double side) {
    return std::max(int(std::nearbyint(side / step)), 1) * step;
  };
  return {rounded(size / stretch), rounded(size * stretch)};
}

void check_image_size(int size, int largest) {
  constexpr int kSmallest = 64;
  require(size >= kSmallest && size <= largest, "image_size must be from ", kSmallest, " to ",
          largest, ", got ", size);
}

}  // namespace sparselets::detail
