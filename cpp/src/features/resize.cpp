#include "features/resize.hpp"

#include <cmath>
#include <cstdlib>

#include "support/check.hpp"

namespace sparselets::detail {

void check_image(const ImageView& image) {
  require(image.data && image.rows > 0 && image.cols > 0, "the image is empty");
  require(std::int64_t{image.rows} * image.cols <= kMaxPixels &&
              std::max(image.rows, image.cols) <= kMaxSide,
          "an image of ", image.cols, " x ", image.rows, " pixels is past the limit of ",
          kMaxPixels, " pixels and ", kMaxSide, " a side");
  require(image.rows == 1 ||
              std::abs(image.row_stride) >= std::ptrdiff_t{image.channels()} * image.cols,
          "the row stride, which counts bytes, is shorter than a row of pixels");
}

ImageView as_rgb(const ImageView& image, std::vector<std::uint8_t>& memory) {
  if (image.format == PixelFormat::kRgb) return image;
  const int step = image.channels();
  memory.resize(std::size_t{3} * image.rows * image.cols);
  std::uint8_t* out = memory.data();
  for (int y = 0; y < image.rows; ++y) {
    const std::uint8_t* pixel = image.data + y * image.row_stride;
    for (const std::uint8_t* end = pixel + step * image.cols; pixel < end; pixel += step) {
      *out++ = pixel[step - 1];
      *out++ = pixel[step / 2];
      *out++ = pixel[0];
    }
  }
  return {memory.data(), image.rows, image.cols, std::ptrdiff_t{3} * image.cols};
}

ImageView crop(const ImageView& image, const Rect& rect) {
  return {image.data + rect.y0 * image.row_stride + rect.x0 * image.channels(), rect.rows(),
          rect.cols(), image.row_stride, image.format};
}

Resize::Axis::Axis(int length, double factor) : size(std::lround(length * factor)), first(size) {
  if (size > length) {
    interpolate(length);
  } else {
    average(length);
  }
  first.resize(size + kMostLanes, size ? first.back() : 0);
}

// Catmull-Rom, with the edge pixels repeated.
void Resize::Axis::interpolate(int length) {
  const int n = size;
  taps = std::min(4, length);
  weights.resize(std::size_t(n) * taps);
  for (int i = 0; i < n; ++i) {
    const double at = (i + 0.5) * length / n - 0.5;
    const int leftmost = int(std::floor(at)) - 1;
    first[i] = std::clamp(leftmost, 0, length - taps);
    for (int s = leftmost; s < leftmost + 4; ++s) {
      const double d = std::abs(s - at);
      const double weight = d < 1 ? (1.5 * d - 2.5) * d * d + 1 : ((2.5 - 0.5 * d) * d - 4) * d + 2;
      weights[std::size_t(i) * taps + std::clamp(s, 0, length - 1) - first[i]] += float(weight);
    }
  }
}

void Resize::Axis::average(int length) {
  const int n = size;
  const double span = double(length) / n, weight = double(n) / length;
  // Slivers of a pixel up to this width are left out.
  constexpr double kSliver = 1e-3;
  const auto begin = [&](int i) { return int(i * span + kSliver); };
  const auto end = [&](int i) {
    const double edge = i * span + span - kSliver;
    return int(edge) + (int(edge) < edge);
  };
  for (int i = 0; i < n; ++i) taps = std::max(taps, end(i) - begin(i));
  weights.resize(std::size_t(n) * taps);
  for (int i = 0; i < n; ++i) {
    first[i] = std::min(begin(i), length - taps);
    for (int s = begin(i); s < end(i); ++s) {
      const double covered = std::min(s + 1.0, i * span + span) - std::max(s + 0.0, i * span);
      weights[std::size_t(i) * taps + s - first[i]] = float(covered * weight);
    }
  }
}

Resize::Resize(int rows, int cols, double factor) : y_(rows, factor), x_(cols, factor) {
  const std::size_t stride = x_.first.size();
  column_weights_.resize(x_.taps * stride);
  for (std::size_t x = 0; x < std::size_t(x_.size); ++x) {
    for (int t = 0; t < x_.taps; ++t) column_weights_[t * stride + x] = x_.weights[x * x_.taps + t];
  }
}

Rect Resize::source(const Rect& r) const {
  return {y_.first[r.y0], x_.first[r.x0], y_.first[r.y1 - 1] + y_.taps,
          x_.first[r.x1 - 1] + x_.taps};
}

Patch Resize::patch(const Rect& rect, Buffer<>& memory) const {
  Patch out{rows(), cols(), rect};
  out.data = memory.reserve(rect.rows() * out.stride());
  return out;
}

template <class Blend>
void Resize::blend(const Patch& out, int y0, int y1, Blend blend_rows) const {
  if (out.rect.empty()) return;
  thread_local Buffer<> memory;
  const Rect from = source(out.rect);
  const int x0 = out.rect.x0;
  const bool same_width = x_.taps == 1 && from.cols() == out.rect.cols();
  const std::ptrdiff_t plane = round_up(from.cols(), kMostLanes);
  float* row = memory.reserve(3 * plane);
  const ColumnTaps columns{&x_.first[x0], from.x0, &column_weights_[x0],
                           std::ptrdiff_t(x_.first.size()), x_.taps};
  for (int y = y0; y < y1; ++y) {
    blend_rows(y_.first[y], from.x0, &y_.weights[std::size_t(y) * y_.taps], from.cols(),
               same_width ? out.at(y, x0) : row, plane);
    if (same_width) continue;
    kernels().blend_columns(row, plane, columns, out.rect.cols(), out.at(y, x0), out.plane());
  }
}

void Resize::apply(const ImageView& image, const Patch& out, int y0, int y1) const {
  blend(out, y0, y1,
        [&](int y, int x, const float* weights, int n, float* to, std::ptrdiff_t plane) {
          thread_local std::vector<std::uint8_t> converted;
          const ImageView rgb = as_rgb(crop(image, {y, x, y + y_.taps, x + n}), converted);
          kernels().blend_bytes(rgb.data, rgb.row_stride, weights, y_.taps, n, to, plane);
        });
}

ImageView Resize::bytes(const ImageView& image, const Rect& rect,
                        Buffer<std::uint8_t>& memory) const {
  const std::ptrdiff_t stride = 3 * rect.cols();
  std::uint8_t* out = memory.reserve(rect.rows() * stride);
  thread_local Buffer<> floats;
  for (int y = rect.y0; y < rect.y1; ++y, out += stride) {
    const Patch row = (*this)(image, {y, rect.x0, y + 1, rect.x1}, floats);
    kernels().round_pixels(row.data, row.plane(), rect.cols(), out);
  }
  return {memory.data(), rect.rows(), rect.cols(), stride};
}

void Resize::apply(const Patch& image, const Patch& out, int y0, int y1) const {
  blend(out, y0, y1,
        [&](int y, int x, const float* weights, int n, float* to, std::ptrdiff_t plane) {
          for (int c = 0; c < 3; ++c) {
            kernels().blend_floats(image.at(y, x, c), image.stride(), weights, y_.taps, n,
                                   to + c * plane);
          }
        });
}

}  // namespace sparselets::detail
