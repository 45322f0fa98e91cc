// Shrinks by averaging areas, as voc-release4 does, and enlarges by cubic interpolation.
// Any part of the result can be computed alone, and equals that part of the whole bit for bit.
#pragma once

#include <vector>

#include "features/patch.hpp"

namespace sparselets::detail {

void check_image(const ImageView& image);

// The image itself if it is RGB, and otherwise a copy in `memory`.
ImageView as_rgb(const ImageView& image, std::vector<std::uint8_t>& memory);

// The pixels inside a rectangle.
ImageView crop(const ImageView& image, const Rect& rect);

class Resize {
 public:
  Resize(int rows, int cols, double factor);

  int rows() const { return y_.size; }
  int cols() const { return x_.size; }
  Rect all() const { return {0, 0, rows(), cols()}; }

  // The source pixels that `rect` of the result needs.
  Rect source(const Rect& rect) const;

  Patch patch(const Rect& rect, Buffer<>& memory) const;

  // Fill rows [y0, y1) of `out`.
  void apply(const ImageView& image, const Patch& out, int y0, int y1) const;
  void apply(const Patch& image, const Patch& out, int y0, int y1) const;

  // Part of the result, rounded to RGB bytes.
  ImageView bytes(const ImageView& image, const Rect& rect, Buffer<std::uint8_t>& memory) const;

  template <class Source>
  Patch operator()(const Source& image, const Rect& rect, Buffer<>& memory) const {
    const Patch out = patch(rect, memory);
    apply(image, out, rect.y0, rect.y1);
    return out;
  }

 private:
  // Output i is the sum of weights[i * taps + t] times sample first[i] + t.
  struct Axis {
    Axis(int length, double factor);
    void average(int length);
    void interpolate(int length);

    int size;
    int taps = 1;
    std::vector<int> first;  // with kMostLanes more, as kernels need
    std::vector<float> weights;
  };

  template <class Blend>
  void blend(const Patch& out, int y0, int y1, Blend blend_rows) const;

  Axis y_, x_;
  std::vector<float> column_weights_;  // those of x_, by tap
};

}  // namespace sparselets::detail
