// Boxes, and borrowed pixels and features. No view is kept past the call that takes it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sparselets {

inline constexpr std::int64_t kMaxPixels = 175'000'000;
inline constexpr int kMaxSide = 1 << 20;

// In pixels: 0-based and half-open.
struct Box {
  double x1, y1, x2, y2;
};

enum class PixelFormat { kRgb, kBgr, kGrey };

// 8-bit pixels, with their colours interleaved.
struct ImageView {
  const std::uint8_t* data = nullptr;
  int rows = 0, cols = 0;
  std::ptrdiff_t row_stride = 0;  // in bytes; may be negative
  PixelFormat format = PixelFormat::kRgb;

  int channels() const { return format == PixelFormat::kGrey ? 1 : 3; }
};

// A (rows, cols, channels) map whose rows are contiguous.
struct FeatureView {
  const float* data = nullptr;
  int rows = 0, cols = 0, channels = 0;
  std::ptrdiff_t row_stride = 0;  // in floats; may be negative

  const float* at(int y, int x) const {
    return data + y * row_stride + std::ptrdiff_t{x} * channels;
  }
};

}  // namespace sparselets
