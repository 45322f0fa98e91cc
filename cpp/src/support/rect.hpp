#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace sparselets::detail {

template <class T>
constexpr T ceil_div(T a, T b) {
  return a > 0 ? (a + b - 1) / b : a / b;
}

template <class T>
constexpr T floor_div(T a, T b) {
  return -ceil_div(-a, b);
}

template <class T>
constexpr T round_up(T a, T b) {
  return ceil_div(a, b) * b;
}

// Rows [y0, y1) and columns [x0, x1).
struct Rect {
  int y0 = 0, x0 = 0, y1 = 0, x1 = 0;

  int rows() const { return std::max(y1 - y0, 0); }
  int cols() const { return std::max(x1 - x0, 0); }
  std::ptrdiff_t area() const { return std::ptrdiff_t{rows()} * cols(); }
  bool empty() const { return y1 <= y0 || x1 <= x0; }
  bool contains(int y, int x) const { return y >= y0 && y < y1 && x >= x0 && x < x1; }
  Rect moved(int dy, int dx) const { return {y0 + dy, x0 + dx, y1 + dy, x1 + dx}; }
  Rect grown(int dy, int dx) const { return {y0 - dy, x0 - dx, y1 + dy, x1 + dx}; }

  // The cells that a filter of this size reads from these positions.
  Rect read_by(int rows, int cols) const { return {y0, x0, y1 + rows - 1, x1 + cols - 1}; }

  Rect operator&(const Rect& o) const {
    return {std::max(y0, o.y0), std::max(x0, o.x0), std::min(y1, o.y1), std::min(x1, o.x1)};
  }

  // The bounding rectangle of both.
  Rect operator|(const Rect& o) const {
    if (empty() || o.empty()) return empty() ? o : *this;
    return {std::min(y0, o.y0), std::min(x0, o.x0), std::max(y1, o.y1), std::max(x1, o.x1)};
  }

  // Pieces of at most this size, row by row.
  std::vector<Rect> split(int rows, int cols) const {
    std::vector<Rect> pieces;
    for (int y = y0; y < y1; y += rows) {
      for (int x = x0; x < x1; x += cols) pieces.push_back(*this & Rect{y, x, y + rows, x + cols});
    }
    return pieces;
  }
};

}  // namespace sparselets::detail
