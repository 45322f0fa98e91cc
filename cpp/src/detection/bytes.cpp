#include "detection/bytes.hpp"

#include <cmath>
#include <utility>

#include "features/hog.hpp"
#include "support/check.hpp"

namespace sparselets::detail {
namespace {

constexpr int kBlock = 8;

// The padding's 1 does not fit a byte at the features' scale, so its weights make up for that.
constexpr std::uint8_t kPaddingByte = 255;
constexpr float kPaddingGain = kByteScale / kPaddingByte;

}  // namespace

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

void ByteFeatures::reset(const Rect& rect, const Rect& extent,
                         std::function<LevelPart(const Rect&)> source) {
  rect_ = {rect.y0, rect.x0, rect.y0 + round_up(rect.rows(), kBlock),
           rect.x0 + round_up(rect.cols(), kBlock)};
  extent_ = extent;
  source_ = std::move(source);
  memory_.reserve(rect_.area() * kCellChannels);
  converted_.assign(rect_.area() / (kBlock * kBlock), false);
}

const std::uint8_t* ByteFeatures::at(const Rect& cells) {
  if ((cells & rect_).area() < cells.area()) return nullptr;
  const Rect own = cells.moved(-rect_.y0, -rect_.x0);
  for (int i = own.y0 / kBlock; i * kBlock < own.y1; ++i) {
    for (int j = own.x0 / kBlock; j * kBlock < own.x1; ++j) {
      if (std::exchange(converted_[i * (rect_.cols() / kBlock) + j], true)) continue;
      convert(Rect{0, 0, kBlock, kBlock}.moved(rect_.y0 + i * kBlock, rect_.x0 + j * kBlock));
    }
  }
  return cell(cells.y0, cells.x0);
}

void ByteFeatures::convert(const Rect& block) {
  const Rect real = block & extent_;
  for (int y = block.y0; y < block.y1 && real.area() < block.area(); ++y) {
    std::fill_n(cell(y, block.x0), kBlock * kCellChannels, 0);
    for (int x = block.x0; x < block.x1; ++x) cell(y, x)[kTruncationChannel] = kPaddingByte;
  }
  if (real.empty()) return;
  const LevelPart part = source_(real);
  for (int y = real.y0; y < real.y1; ++y) {
    kernels().quantise(part.at(y, real.x0), real.cols(), cell(y, real.x0));
  }
}

}  // namespace sparselets::detail
