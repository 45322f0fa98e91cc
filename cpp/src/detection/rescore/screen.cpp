#include "detection/rescore/screen.hpp"

#include <utility>

#include "features/hog.hpp"

namespace sparselets::detail {

constexpr int kByteBlock = 8;  // cells a side

const Screen::Bytes* Screen::bytes(int depth, const Rect& cells) {
  if (!bytes_[depth]) {
    thread_local Bytes kept[kMaxDepth + 1];
    Bytes& fresh = *(bytes_[depth] = &kept[depth]);
    const Rect r = responses.likely(depth);
    fresh.rect = Rect{0, 0, round_up(r.rows(), kByteBlock), round_up(r.cols(), kByteBlock)}.moved(
        r.y0, r.x0);
    fresh.memory.reserve(fresh.rect.area() * kCellChannels);
    fresh.converted.assign(fresh.rect.area() / (kByteBlock * kByteBlock), false);
  }
  const Rect& rect = bytes_[depth]->rect;
  if ((cells & rect).area() < cells.area()) return nullptr;
  const Rect own = cells.moved(-rect.y0, -rect.x0);
  for (int i = own.y0 / kByteBlock; i * kByteBlock < own.y1; ++i) {
    for (int j = own.x0 / kByteBlock; j * kByteBlock < own.x1; ++j) {
      if (std::exchange(bytes_[depth]->converted[i * (rect.cols() / kByteBlock) + j], true))
        continue;
      convert(depth, Rect{0, 0, kByteBlock, kByteBlock}.moved(rect.y0 + i * kByteBlock,
                                                              rect.x0 + j * kByteBlock));
    }
  }
  return bytes_[depth];
}

void Screen::convert(int depth, const Rect& block) {
  const Bytes& out = *bytes_[depth];
  const Rect real = block & responses.extent(depth);
  for (int y = block.y0; y < block.y1 && real.area() < block.area(); ++y) {
    std::fill_n(out.at(y, block.x0), kByteBlock * kCellChannels, 0);
    for (int x = block.x0; x < block.x1; ++x) out.at(y, x)[kTruncationChannel] = kPaddingByte;
  }
  if (real.empty()) return;
  const LevelPart& part = responses.features(depth, real);
  for (int y = real.y0; y < real.y1; ++y)
    kernels().quantise(part.at(y, real.x0), real.cols(), out.at(y, real.x0));
}

std::optional<double> Screen::best_in_disc(const MoveQuery& q, int radius) {
  const Edge& e = q.edge;
  const FilterPlan& f = responses.search.plan.filters[e.target];
  const ByteFilter& filter = f.prepared->bytes;
  const Rect square =
      Rect{q.first_y, q.first_x, q.first_y + 1, q.first_x + 1}.grown(radius, radius);
  const Bytes* features = bytes(q.depth, square.read_by(filter.rows, filter.cols));
  if (!features) return {};

  constexpr float kBarred = std::numeric_limits<float>::infinity();
  Disc disc;
  disc.weights = filter.weights.data();
  disc.rows = filter.rows;
  disc.cells = filter.cols;
  disc.unit = filter.unit;
  disc.features = features->at(square.y0, square.x0);
  disc.stride = features->stride();
  for (int i = 0, y = square.y0, x = square.x0; i <= 2 * radius; ++i, ++y, ++x) {
    disc.row_costs[i] = q.places.contains(y, q.first_x) ? float(e.y.cost(q.anchor_y - y)) : kBarred;
    disc.column_costs[i] =
        q.places.contains(q.first_y, x) ? float(e.x.cost(q.anchor_x - x)) : kBarred;
  }
  responses.work += std::max(radius, 1) + (radius > 1);
  return kernels().best_in_disc(radius, disc) + f.prepared->bias;
}

Scored Screen::child(const Candidate& c, int edge, bool wide) {
  wide_slack_.reset();
  if (wide) wide_slack_ = responses.search.plan.settings[c.model].sparselets.wide_slack;
  return (wide ? wide_ : near_).child(c, edge);
}

// Where a filter cannot be screened, its move is exact.
Scored Screen::best_move(const MoveQuery& q) {
  const Edge& e = q.edge;
  const FilterPlan& f = responses.search.plan.filters[e.target];
  // The slack is about the spread of the responses, which decides how far a part tends to move.
  const double stiffness = std::min(e.y.quadratic, e.x.quadratic);
  const int radius = !wide_slack_ ? 1 : f.slack < *wide_slack_ * stiffness ? 2 : 3;
  const bool exact = e.rigid() || f.prepared->bytes.weights.empty();
  const std::optional<double> score = exact ? std::nullopt : best_in_disc(q, radius);
  if (!score) return ExactMoves(responses).best_move(q);
  const double gap = std::abs(responses.tile.peak(e.target, q.depth) + f.slack - *score);
  const double far_gap = std::max(gap - f.slack - stiffness * (radius + 1) * (radius + 1), 0.0);
  return {*score, q.first_y, q.first_x, gap, far_gap, f.slack * f.slack};
}

}  // namespace sparselets::detail
