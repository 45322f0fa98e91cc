#include "detection/suppress.hpp"

#include <map>
#include <numeric>

#include "detection/model/boxes.hpp"

namespace sparselets::detail {
namespace {

constexpr double kLeastSquare = 64, kMostSquares = 256;  // pixels a side, and squares a side

Box bounds(const std::vector<ScoredBox>& boxes) {
  Box all{};
  for (const ScoredBox& b : boxes) all = enclosing(all, b.box);
  return all;
}

double weight_of(double score) { return 1 / (1 + std::exp(-std::max(score, -100.0))); }

// `voters` are sorted by x1. The survivor always has a vote.
Box voted(const ScoredBox& survivor, const std::vector<ScoredBox>& voters, double least) {
  const Box& own = survivor.box;
  // A box that starts further left would be too wide to overlap so much.
  const double leftmost = own.x2 - width(own) / least - 1;
  auto voter = std::partition_point(voters.begin(), voters.end(),
                                    [&](auto& v) { return v.box.x1 < leftmost; });
  double total = weight_of(survivor.score);
  Box sum{total * own.x1, total * own.y1, total * own.x2, total * own.y2};
  for (; voter != voters.end() && voter->box.x1 <= own.x2 + 1; ++voter) {
    const Box& b = voter->box;
    if (voter->name == survivor.name || overlap(own, b) < least) continue;
    const double weight = weight_of(voter->score);
    sum = {sum.x1 + weight * b.x1, sum.y1 + weight * b.y1, sum.x2 + weight * b.x2,
           sum.y2 + weight * b.y2};
    total += weight;
  }
  return {sum.x1 / total, sum.y1 / total, sum.x2 / total, sum.y2 / total};
}

}  // namespace

Suppressor::Suppressor(double rows, double cols, const Suppression& rule)
    : rule_(rule),
      squares_per_pixel_(1 / std::max({kLeastSquare, rows / kMostSquares, cols / kMostSquares})),
      rows_(int(rows * squares_per_pixel_) + 1),
      cols_(int(cols * squares_per_pixel_) + 1),
      grid_(std::size_t(rows_) * cols_) {}

Rect Suppressor::cells_of(const Box& b) const {
  const auto cell = [this](double coordinate, int cells) {
    return int(std::clamp(coordinate * squares_per_pixel_, 0.0, cells - 1.0));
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
  // A box that covers half of another holds its centre, so one square lists all that matter.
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

std::vector<ScoredBox> suppress(const std::vector<ScoredBox>& boxes, const Suppression& rule,
                                const Voting& voting, double threshold, std::size_t limit) {
  const Box all = bounds(boxes);
  Suppressor suppressor(all.y2, all.x2, rule);
  std::vector<ScoredBox> survivors;
  for (const ScoredBox& b : boxes) {
    if (!(b.score > threshold) || survivors.size() >= limit) break;
    if (suppressor.winner_over(b.box) >= 0) continue;
    suppressor.keep(b.box, b.name);
    survivors.push_back(b);
  }
  if (voting.overlap == 0) return survivors;
  const auto votes = [&](const ScoredBox& b) { return b.score > voting.floor; };
  std::vector<ScoredBox> voters(boxes.begin(),
                                std::partition_point(boxes.begin(), boxes.end(), votes));
  std::stable_sort(voters.begin(), voters.end(),
                   [](auto& a, auto& b) { return a.box.x1 < b.box.x1; });
  for (ScoredBox& survivor : survivors) survivor.box = voted(survivor, voters, voting.overlap);
  return survivors;
}

std::vector<bool> unrivalled(const std::vector<ScoredBox>& boxes, const std::vector<bool>& sure,
                             const std::vector<Rivals>& rivals) {
  std::vector<int> order(boxes.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return boxes[a].score > boxes[b].score; });
  const Box all = bounds(boxes);
  std::map<int, Suppressor> winners;  // by class
  std::vector<bool> kept(boxes.size());
  for (const int i : order) {
    const ScoredBox& b = boxes[i];
    const Rivals& own = rivals[b.name];
    kept[i] = std::none_of(own.classes.begin(), own.classes.end(), [&](int rival) {
      const auto found = winners.find(rival);
      return found != winners.end() && found->second.winner_over(b.box) >= 0;
    });
    if (!kept[i] || !sure[i] || own.classes.empty()) continue;
    winners.try_emplace(b.name, all.y2, all.x2, Suppression{own.overlap, 1})
        .first->second.keep(b.box, i);
  }
  return kept;
}

}  // namespace sparselets::detail
