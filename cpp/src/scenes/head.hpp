// The linear classifier on top of part descriptors.
#pragma once

#include <cstddef>
#include <vector>

namespace sparselets::detail {

// Standardises a descriptor in place, counts missing values as average, and scales it to length 1.
void normalise_descriptor(float* descriptor, const float* mean, const float* scale,
                          std::ptrdiff_t length);

// Softmax of the scores over the temperature.
std::vector<double> softmax(const std::vector<float>& scores, double temperature);

struct LinearHead {
  std::vector<float> mean;
  std::vector<float> scale;
  std::vector<float> coef;  // (classes, descriptor)
  std::vector<float> intercept;

  std::vector<float> scores(std::vector<float> descriptor) const;
};

}  // namespace sparselets::detail
