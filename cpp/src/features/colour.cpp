#include "features/colour.hpp"

#include <array>
#include <cmath>

namespace sparselets::detail {
namespace {

constexpr int kSteps = 4096;

// A function on [0, 1], looked up with linear interpolation.
class Curve {
 public:
  explicit Curve(double (*f)(double)) {
    for (int i = 0; i < kSteps + 2; ++i) values_[i] = float(f(double(i) / kSteps));
  }

  float operator()(float x) const {
    const float at = x * kSteps;
    const int i = std::min(int(at), kSteps);
    return values_[i] + (at - i) * (values_[i + 1] - values_[i]);
  }

 private:
  std::array<float, kSteps + 2> values_;
};

// sRGB to CIELAB under D65.
struct Lab {
  Curve linear{
      [](double c) { return c > 0.04045 ? std::pow((c + 0.055) / 1.055, 2.4) : c / 12.92; }};
  Curve root{[](double t) { return t > 0.008856 ? std::cbrt(t) : 7.787 * t + 16.0 / 116; }};

  std::array<float, 3> operator()(const float* red, std::ptrdiff_t plane) const {
    constexpr float kUnit = 1.0f / 255;
    const float r = linear(red[0] * kUnit);
    const float g = linear(red[plane] * kUnit);
    const float b = linear(red[2 * plane] * kUnit);
    const float x = root(0.433946f * r + 0.376214f * g + 0.189825f * b);
    const float y = root(0.212671f * r + 0.715160f * g + 0.072169f * b);
    const float z = root(0.017757f * r + 0.109469f * g + 0.872700f * b);
    return {116 * y - 16, 500 * (x - y), 200 * (y - z)};
  }
};

}  // namespace

void colour_cells(const Patch& image, int cell, const Rect& extent, int channels, float* out) {
  static const Lab lab;
  const std::ptrdiff_t plane = image.plane();
  for (int cy = 1; cy <= extent.rows(); ++cy) {
    for (int cx = 1; cx <= extent.cols(); ++cx, out += channels) {
      // Sums are taken about the first pixel, which keeps a flat cell's spread at zero.
      const std::array<float, 3> origin = lab(image.at(cy * cell, cx * cell), plane);
      std::array<float, 3> mean{}, variance{};
      for (int y = cy * cell; y < (cy + 1) * cell; ++y) {
        const float* pixel = image.at(y, cx * cell);
        for (int x = 0; x < cell; ++x) {
          const std::array<float, 3> value = lab(pixel + x, plane);
          for (int c = 0; c < 3; ++c) {
            const float d = value[c] - origin[c];
            mean[c] += d;
            variance[c] += d * d;
          }
        }
      }
      for (int c = 0; c < 3; ++c) {
        mean[c] /= cell * cell;
        variance[c] = std::max(variance[c] / (cell * cell) - mean[c] * mean[c], 0.0f);
        mean[c] += origin[c];
      }
      const float values[] = {mean[0] / 200, 0.3f + mean[1] / 100, 0.3f + mean[2] / 100,
                              0.15f * std::log1p(std::sqrt(variance[0])),
                              0.15f * std::log1p(std::sqrt(variance[1] + variance[2]))};
      for (int c = 0; c < kColourChannels; ++c) out[c] = std::clamp(values[c], 0.0f, 0.6375f);
    }
  }
}

}  // namespace sparselets::detail
