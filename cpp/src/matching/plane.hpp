// Pictures of one channel, and their values at any points.
#pragma once

#include <vector>

#include "matching/geometry.hpp"
#include "support/buffer.hpp"
#include "support/rect.hpp"

namespace sparselets::detail::matching {

// A patch whose variance is below this, in squared grey levels, is flat and matches nothing.
inline constexpr float kFlat = 0.05f;

// Has room for the whole vectors that kernels read and write.
inline std::vector<float> floats_for(std::size_t count) {
  return std::vector<float>(round_up<std::size_t>(count, kMostLanes));
}

class Points {
 public:
  void add(Point point);
  int size() const { return size_; }
  Point operator[](int i) const { return {x_[i], y_[i]}; }

  // For kernels: the first `count` points, taken by `map` to places in a raster.
  MappedPoints mapped(const Affine& map, int count) const;

 private:
  std::vector<float> x_, y_;
  int size_ = 0;
};

// Copies share their pixels.
class Plane {
 public:
  Plane() = default;

  // All zeros. `to_pixels` takes the places that the plane's users speak of to its own.
  Plane(int rows, int cols, const Affine& to_pixels);

  int rows() const { return rows_; }
  int cols() const { return cols_; }
  std::ptrdiff_t stride() const { return round_up(cols_, kMostLanes); }
  float* row(int y) const { return memory_.data() + y * stride(); }
  const Affine& to_pixels() const { return to_pixels_; }
  float highest() const;

  // The values at the first `count` points, each moved by `map`. Edge pixels repeat outwards.
  void sample(const Points& points, int count, const Affine& map, const Samples& out) const;
  std::vector<float> sample(const Points& points, const Affine& map = {}) const;

  // Under a Gaussian with this deviation in pixels, and with zeros all around. The result reaches
  // as far as the blur, and has fewer pixels where that loses nothing.
  Plane blurred(double deviation) const;

  // Of half the size, and smoothed by the weights 1 3 3 1.
  Plane halved() const;

 private:
  Plane blurred_down_and_transposed(double deviation) const;

  int rows_ = 0, cols_ = 0;
  Affine to_pixels_;
  Buffer<> memory_;
};

}  // namespace sparselets::detail::matching
