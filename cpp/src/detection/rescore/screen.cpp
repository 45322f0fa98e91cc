#include "detection/rescore/screen.hpp"

#include <cstring>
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
  std::uint8_t padding[kCellChannels] = {};
  padding[kTruncationChannel] = kPaddingByte;
  for (int y = block.y0; y < block.y1 && real.area() < block.area(); ++y) {
    std::uint8_t* row = out.at(y, block.x0);
    for (int x = 0; x < kByteBlock; ++x)
      std::memcpy(row + x * kCellChannels, padding, kCellChannels);
  }
  if (real.empty()) return;
  const LevelPart& part = responses.features(depth, real);
  for (int y = real.y0; y < real.y1; ++y)
    kernels().quantise(part.at(y, real.x0), real.cols(), out.at(y, real.x0));
}

double Screen::best_in_disc(const MoveQuery& q, int radius) {
  const Edge& e = q.edge;
  const FilterPlan& f = responses.search.plan.filters[e.target];
  const ByteFilter& filter = f.prepared->bytes;
  const Rect square =
      Rect{q.first_y, q.first_x, q.first_y + 1, q.first_x + 1}.grown(radius, radius);
  const Bytes* features = bytes(q.depth, square.read_by(filter.rows, filter.cols));
  if (!features) return NAN;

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

double Screen::bound(const Candidate& c) {
  const SearchSettings& settings = responses.search.plan.settings[c.model];
  const SparseletSettings& own = settings.sparselets;
  radius_ = own.radius;
  // A proposal tries longer moves and seldom over-scores, so a lower score has missed one.
  const double score = std::max(parser_.score(c), c.proposal + own.least_shortfall * own.margin);
  return settings.inflated(score + own.allowance * own.margin, responses.search.confident(c.model));
}

// Where a filter cannot be screened, its move is exact.
Scored Screen::best_move(const MoveQuery& q) {
  const ByteFilter& filter = responses.search.plan.filters[q.edge.target].prepared->bytes;
  const double score = filter.weights.empty() ? NAN : best_in_disc(q, q.edge.rigid() ? 0 : radius_);
  return std::isnan(score) ? ExactMoves(responses).best_move(q)
                           : Scored{score, q.first_y, q.first_x};
}

}  // namespace sparselets::detail
