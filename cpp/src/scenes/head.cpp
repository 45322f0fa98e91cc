#include "scenes/head.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/check.hpp"

namespace sparselets::detail {
namespace {

// Separate sums vectorise, and keep one order on every processor.
double dot(const float* a, const float* b, std::ptrdiff_t length) {
  constexpr int kLanes = 8;
  double sums[kLanes] = {};
  std::ptrdiff_t i = 0;
  for (; i + kLanes <= length; i += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] += double(a[i + lane]) * b[i + lane];
  }
  for (; i < length; ++i) sums[0] += double(a[i]) * b[i];
  return std::accumulate(sums, sums + kLanes, 0.0);
}

}  // namespace

void normalise_descriptor(float* descriptor, const float* mean, const float* scale,
                          std::ptrdiff_t length) {
  for (std::ptrdiff_t i = 0; i < length; ++i) {
    const float value = (descriptor[i] - mean[i]) * scale[i];
    descriptor[i] = std::isfinite(value) ? value : 0;
  }
  const float norm = float(std::max(std::sqrt(dot(descriptor, descriptor, length)), 1e-12));
  for (std::ptrdiff_t i = 0; i < length; ++i) descriptor[i] /= norm;
}

std::vector<double> softmax(const std::vector<float>& scores, double temperature) {
  const double best = *std::max_element(scores.begin(), scores.end());
  std::vector<double> shares;
  for (const float score : scores) shares.push_back(std::exp((score - best) / temperature));
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= total;
  return shares;
}

std::vector<float> LinearHead::scores(std::vector<float> descriptor) const {
  ensure(descriptor.size() == mean.size(), "a descriptor has the head's length");
  const std::ptrdiff_t length = descriptor.size();
  normalise_descriptor(descriptor.data(), mean.data(), scale.data(), length);
  std::vector<float> result(intercept.size());
  for (std::size_t c = 0; c < result.size(); ++c) {
    result[c] = float(intercept[c] + dot(&coef[c * length], descriptor.data(), length));
  }
  return result;
}

}  // namespace sparselets::detail
