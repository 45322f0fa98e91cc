#include "detection/suppress.hpp"

#include <map>
#include <numeric>

#include "detection/boxes.hpp"

namespace sparselets::detail {
namespace {

constexpr int kGridPixels = 64;

}  // namespace

Suppressor::Suppressor(const ImageView& image, const Suppression& rule)
    : rule_(rule),
      rows_(image.rows / kGridPixels + 1),
      cols_(image.cols / kGridPixels + 1),
      grid_(std::size_t(rows_) * cols_) {}

Rect Suppressor::cells_of(const Box& b) const {
  const auto cell = [](double coordinate, int cells) {
    return int(std::clamp(coordinate * (1.0 / kGridPixels), 0.0, cells - 1.0));
  };
  return {cell(b.y1, rows_), cell(b.x1, cols_), cell(b.y2, rows_) + 1, cell(b.x2, cols_) + 1};
}

bool Suppressor::suppresses(const Box& better, const Box& worse) const {
  const double shared = shared_area(better, worse);
  if (shared == 0) return false;
  if (shared / area(worse) > rule_.covered || shared / area(better) > rule_.covering) return true;
  const double whole =
      rule_.enclosing ? area(enclosing(better, worse)) : area(better) + area(worse) - shared;
  return shared / whole > rule_.overlap;
}

int Suppressor::winner_over(const Box& b) const {
  // A box that covers half of another holds its centre, so one square lists all the rivals.
  const bool by_centre = rule_.covered >= 0.5 && rule_.overlap >= 0.5 && rule_.covering == 1;
  const double x = (b.x1 + b.x2) / 2;
  const double y = (b.y1 + b.y2) / 2;
  const Rect cells = cells_of(by_centre ? Box{x, y, x, y} : b);
  for (int row = cells.y0; row < cells.y1; ++row) {
    for (int col = cells.x0; col < cells.x1; ++col) {
      for (const Kept& kept : grid_[row * cols_ + col]) {
        if (suppresses(kept.box, b)) return kept.name;
      }
    }
  }
  return -1;
}

void Suppressor::keep(const Box& b, int name) {
  const Rect cells = cells_of({b.x1 - 1, b.y1 - 1, b.x2 + 1, b.y2 + 1});
  for (int row = cells.y0; row < cells.y1; ++row) {
    for (int col = cells.x0; col < cells.x1; ++col) grid_[row * cols_ + col].push_back({b, name});
  }
}

std::vector<bool> unrivalled(const std::vector<Claim>& claims, const std::vector<Rivals>& rivals) {
  constexpr double kMostGridPixels = 256 * kGridPixels;
  std::vector<int> order(claims.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return claims[a].confidence > claims[b].confidence; });
  ImageView extent;
  for (const Claim& claim : claims) {
    extent.rows = int(std::clamp<double>(claim.box.y2, extent.rows, kMostGridPixels));
    extent.cols = int(std::clamp<double>(claim.box.x2, extent.cols, kMostGridPixels));
  }
  std::map<int, Suppressor> winners;  // by class
  std::vector<bool> kept(claims.size());
  for (const int i : order) {
    const Claim& claim = claims[i];
    const Rivals& own = rivals[claim.model];
    kept[i] = std::none_of(own.classes.begin(), own.classes.end(), [&](int rival) {
      const auto found = winners.find(rival);
      return found != winners.end() && found->second.winner_over(claim.box) >= 0;
    });
    if (!kept[i] || own.classes.empty()) continue;
    const auto entry = winners.try_emplace(claim.model, extent, Suppression{own.overlap, 1}).first;
    entry->second.keep(claim.box, i);
  }
  return kept;
}

}  // namespace sparselets::detail
