#include "detection/model/byte_filter.hpp"

#include <cmath>

#include "features/hog.hpp"
#include "support/check.hpp"

namespace sparselets::detail {

// The kernel sums each pair of channels over all cells in 16 bits. The scale is the largest at
// which no such sum can overflow, which leaves about five bits a weight: an error near 1% of a
// response's spread. Each rounding error is carried to the next cell, since features are smooth
// and never negative: on flat regions and on the padding, the errors would otherwise add up.
ByteFilter::ByteFilter(const float* from, std::ptrdiff_t row_stride, int height, int width,
                       const CellSpec& spec)
    : weights(std::size_t(height) * round_up(width, 2) * kCellChannels),
      rows(height),
      cols(round_up(width, 2)) {
  ensure(spec.fits_bytes, "the screen takes cells laid out as HOG's");
  constexpr float kPaddingGain = kByteScale / kPaddingByte;
  const auto each = [&](auto action) {
    for (int y = 0; y < rows; ++y) {
      for (int i = 0; i < width * kCellChannels; ++i) {
        const int channel = i % kCellChannels;
        action(from[y * row_stride + i] * (channel == kTruncationChannel ? kPaddingGain : 1),
               channel, weights[y * cols * kCellChannels + i]);
      }
    }
  };
  float largest = 1e-20f;
  each([&](float weight, int, std::int8_t&) { largest = std::max(largest, std::abs(weight)); });
  for (float scale = 127 / largest;; scale *= 0.9f) {
    double sums[kCellChannels] = {};  // of the positive and the negative products of each pair
    float carried[kCellChannels] = {};
    each([&](float weight, int channel, std::int8_t& to) {
      const float wanted = weight * scale + carried[channel];
      to = std::int8_t(std::clamp(std::nearbyint(wanted), -127.0f, 127.0f));
      carried[channel] = wanted - to;
      sums[channel / 2 * 2 + (to < 0)] +=
          std::abs(to) * std::min(spec.ceilings[channel] * kByteScale + 1, 255.0f);
    });
    unit = 1 / (scale * kByteScale);
    if (*std::max_element(sums, sums + kCellChannels) <= 32767) break;
  }
}

}  // namespace sparselets::detail
