#include "scenes/bicubic.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/parallel.hpp"
#include "support/rect.hpp"

namespace sparselets::detail {
namespace {

constexpr int kFractionBits = 22;  // leaves 8 bits for a pixel, one for overshoot and the sign
constexpr std::int32_t kHalf = 1 << (kFractionBits - 1);
constexpr int kBandRows = 32;
constexpr int kTallAspect = 100;

double cubic(double distance) {
  const double x = std::abs(distance);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

// One output is the weighted sum of the samples from `first` on.
struct Taps {
  int first = 0;
  std::vector<std::int32_t> weights;
};

std::vector<Taps> axis_taps(int from, int to) {
  const double step = double(from) / to;
  const double width = std::max(step, 1.0);
  std::vector<Taps> axis(to);
  std::vector<double> shape;
  for (int i = 0; i < to; ++i) {
    const double centre = (i + 0.5) * step;
    const int first = std::max(int(centre - 2 * width + 0.5), 0);
    const int last = std::min(int(centre + 2 * width + 0.5), from);
    shape.clear();
    for (int j = first; j < last; ++j) shape.push_back(cubic((j + 0.5 - centre) / width));
    const double total = std::accumulate(shape.begin(), shape.end(), 0.0);
    axis[i].first = first;
    for (const double value : shape) {
      axis[i].weights.push_back(std::int32_t(std::lround(value / total * (1 << kFractionBits))));
    }
  }
  return axis;
}

std::uint8_t to_byte(std::int32_t sum) {
  return std::uint8_t(std::clamp((sum + kHalf) >> kFractionBits, 0, 255));
}

// The picture in `memory` whose rows fill(y, row) writes.
template <class Fill>
ImageView from_rows(int rows, int cols, std::vector<std::uint8_t>& memory, Fill fill) {
  const std::ptrdiff_t stride = std::ptrdiff_t{3} * cols;
  memory.resize(rows * stride);
  parallel_for(ceil_div(rows, kBandRows), [&](std::size_t band) {
    const int top = int(band) * kBandRows;
    for (int y = top; y < std::min(top + kBandRows, rows); ++y) fill(y, &memory[y * stride]);
  });
  return {memory.data(), rows, cols, stride};
}

ImageView resize_across(const ImageView& image, int cols, std::vector<std::uint8_t>& memory) {
  if (cols == image.cols) return image;
  const std::vector<Taps> axis = axis_taps(image.cols, cols);
  return from_rows(image.rows, cols, memory, [&](int y, std::uint8_t* out) {
    for (const Taps& taps : axis) {
      const std::uint8_t* pixel = image.data + y * image.row_stride + 3 * taps.first;
      std::int32_t sums[3] = {};
      for (const std::int32_t weight : taps.weights) {
        for (std::int32_t& sum : sums) sum += weight * *pixel++;
      }
      for (const std::int32_t sum : sums) *out++ = to_byte(sum);
    }
  });
}

ImageView resize_down(const ImageView& image, int rows, std::vector<std::uint8_t>& memory) {
  if (rows == image.rows) return image;
  const std::vector<Taps> axis = axis_taps(image.rows, rows);
  return from_rows(rows, image.cols, memory, [&](int y, std::uint8_t* out) {
    std::vector<std::int32_t> sums(std::size_t{3} * image.cols);
    std::ptrdiff_t source = axis[y].first;
    for (const std::int32_t weight : axis[y].weights) {
      const std::uint8_t* row = image.data + source++ * image.row_stride;
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += weight * row[i];
    }
    std::transform(sums.begin(), sums.end(), out, to_byte);
  });
}

}  // namespace

ImageView resize_bicubic(const ImageView& image, int rows, int cols,
                         std::vector<std::uint8_t>& memory) {
  std::vector<std::uint8_t> between;
  // Widening a tall strip before it is shortened could take gigabytes.
  if (image.rows > kTallAspect * image.cols && rows < image.rows) {
    return resize_across(resize_down(image, rows, cols == image.cols ? memory : between), cols,
                         memory);
  }
  return resize_down(resize_across(image, cols, rows == image.rows ? memory : between), rows,
                     memory);
}

}  // namespace sparselets::detail
