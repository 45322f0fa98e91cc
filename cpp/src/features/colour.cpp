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

  std::array<float, 3> operator()(const float* rgb) const {
    constexpr float kUnit = 1.0f / 255;
    const float r = linear(rgb[0] * kUnit), g = linear(rgb[1] * kUnit), b = linear(rgb[2] * kUnit);
    const float x = root(0.433946f * r + 0.376214f * g + 0.189825f * b);
    const float y = root(0.212671f * r + 0.715160f * g + 0.072169f * b);
    const float z = root(0.017757f * r + 0.109469f * g + 0.872700f * b);
    return {116 * y - 16, 500 * (x - y), 200 * (y - z)};
  }
};

}  // namespace

void colour_cells(const Patch& image, int cell, const Rect& extent, int channels, float* out) {
  static const Lab lab;
  for (int cy = 1; cy <= extent.rows(); ++cy) {
    for (int cx = 1; cx <= extent.cols(); ++cx, out += channels) {
      // Sums are taken about the first pixel, which keeps a flat cell's spread at zero.
      const std::array<float, 3> origin = lab(image.at(cy * cell, cx * cell));
      std::array<float, 3> mean{}, variance{};
      for (int y = cy * cell; y < (cy + 1) * cell; ++y) {
        const float* pixel = image.at(y, cx * cell);
        for (int x = 0; x < cell; ++x, pixel += 3) {
          const std::array<float, 3> value = lab(pixel);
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

void opponent_cells(const Patch& image, int cell, const Rect& rect, int channels, float* out) {
  constexpr float kMost = 0.85f, kGain = 2;
  const int width = 3 * cell * rect.cols();
  const float unit = 1.0f / (255 * cell * cell);
  std::vector<float> columns(width);
  for (int cy = rect.y0 + 1; cy <= rect.y1; ++cy) {
    std::fill(columns.begin(), columns.end(), 0.0f);
    for (int y = cy * cell; y < (cy + 1) * cell; ++y) {
      const float* row = image.at(y, (rect.x0 + 1) * cell);
      for (int i = 0; i < width; ++i) columns[i] += row[i];
    }
    for (const float* from = columns.data(); from < columns.data() + width; out += channels) {
      float rgb[3] = {};
      for (int x = 0; x < cell; ++x) {
        for (float& sum : rgb) sum += *from++;
      }
      const auto [r, g, b] = rgb;
      const float red = kGain * unit * (r - g);
      const float yellow = kGain * unit * ((r + g) / 2 - b);
      // Strong colours are compressed, which leaves most of the range to the usual weak ones.
      const float chroma = std::sqrt(red * red + yellow * yellow);
      const float squeeze = kMost / 2 / (kMost / 2 + chroma);
      const float values[] = {kMost / 3 * unit * (r + g + b), kMost / 2 + squeeze * red,
                              kMost / 2 + squeeze * yellow, 2 * squeeze * chroma};
      for (int c = 0; c < 4; ++c) out[c] = std::clamp(values[c], 0.0f, kMost);
    }
  }
}

}  // namespace sparselets::detail
