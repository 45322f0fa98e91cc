#include "detection/boxes.hpp"

namespace sparselets::detail {
namespace {

constexpr int kGridPixels = 64;

}  // namespace

Box regress(const Box& b, const Grammar& grammar, const Rule& rule,
            const std::vector<Placement>& filters) {
  const double w = b.x2 - b.x1, h = b.y2 - b.y1, cx = b.x1 + w / 2, cy = b.y1 + h / 2;
  std::array<double, 4> shift{};
  for (std::size_t i = 0; i < filters.size(); ++i) {
    const Box& p = filters[i].box;
    const double dx = (p.x1 + (p.x2 - p.x1) / 2 - cx) / w, dy = (p.y1 + (p.y2 - p.y1) / 2 - cy) / h;
    const auto& weights = grammar.edges[rule.first_edge + i].regression;
    for (int k = 0; k < 4; ++k) shift[k] += dx * weights[0][k] + dy * weights[1][k];
  }
  for (int k = 0; k < 4; ++k) shift[k] += rule.regression[k];
  return {b.x1 + shift[0] * w, b.y1 + shift[1] * h, b.x2 + shift[2] * w, b.y2 + shift[3] * h};
}

Suppressor::Suppressor(const ImageView& image)
    : rows_(image.rows / kGridPixels + 1),
      cols_(image.cols / kGridPixels + 1),
      grid_(std::size_t(rows_) * cols_) {}

int Suppressor::cell(double coordinate, int cells) const {
  return std::clamp(int(coordinate * (1.0 / kGridPixels)), 0, cells - 1);
}

int Suppressor::winner_over(const Box& b) const {
  const double area = (b.x2 - b.x1 + 1) * (b.y2 - b.y1 + 1);
  for (const auto& [kept, name] :
       grid_[cell((b.y1 + b.y2) / 2, rows_) * cols_ + cell((b.x1 + b.x2) / 2, cols_)]) {
    const double w = std::min(kept.x2, b.x2) - std::max(kept.x1, b.x1) + 1;
    const double h = std::min(kept.y2, b.y2) - std::max(kept.y1, b.y1) + 1;
    if (w > 0 && h > 0 && w * h / area > 0.5) return name;
  }
  return -1;
}

void Suppressor::keep(const Box& b, int name) {
  for (int y = cell(b.y1 - 1, rows_); y <= cell(b.y2 + 1, rows_); ++y) {
    for (int x = cell(b.x1 - 1, cols_); x <= cell(b.x2 + 1, cols_); ++x)
      grid_[y * cols_ + x].emplace_back(b, name);
  }
}

}  // namespace sparselets::detail
