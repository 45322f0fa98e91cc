// dlib's resizing, to the last bit: its truncation leaves noise in smooth regions, which HOG
// magnifies, so nothing less gives its scores. Any part of the result can be computed alone.
#pragma once

#include <vector>

#include "features/patch.hpp"

namespace sparselets::detail {

class Bilinear {
 public:
  // The corner pixels of the two images coincide.
  Bilinear(int from_rows, int from_cols, int rows, int cols);

  int rows() const { return int(y_.size()); }
  int cols() const { return cols_; }
  Rect all() const { return {0, 0, rows(), cols()}; }

  // The source pixels that `rect` of the result needs.
  Rect source(const Rect& rect) const;

  BytePatch patch(const Rect& rect, Buffer<std::uint8_t>& memory) const;

  // Fills rows [y0, y1) of a patch that patch() gave.
  void apply(const BytePatch& image, const BytePatch& out, int y0, int y1) const;

 private:
  void lay_columns();
  // One colour of column x, from the rows' bytes at `at`, where the kernel does not serve.
  std::uint8_t sample(const BilinearRow& row, double down, int x, int at) const;

  int from_rows_, from_cols_, cols_;
  std::vector<double> y_;  // the place of each row in the source
  std::vector<int> left_;
  std::vector<float> right_share_;

  // dlib takes columns four at a time in floats, and the last few singly in doubles.
  int float_cols_ = 0;
  std::vector<double> last_shares_;
  bool dense_ = true;  // whether the columns lie as close as the kernel needs
};

}  // namespace sparselets::detail
