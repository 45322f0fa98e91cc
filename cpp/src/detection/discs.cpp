#include "detection/discs.hpp"

namespace sparselets::detail {

ByteFeatures& Discs::bytes(int depth) {
  thread_local ByteFeatures memory[kMaxDepth + 1];
  if (!bytes_[depth]) {
    bytes_[depth] = &memory[depth];
    bytes_[depth]->reset(
        responses_.likely(depth), responses_.extent(depth),
        [this, depth](const Rect& read) { return responses_.features(depth, read); });
  }
  return *bytes_[depth];
}

std::optional<double> Discs::best(const MoveQuery& q, int radius) {
  const Edge& e = q.edge;
  const FilterPlan& f = responses_.search.plan.filters[e.target];
  const ByteFilter& filter = f.prepared->bytes;
  const Rect square =
      Rect{q.first_y, q.first_x, q.first_y + 1, q.first_x + 1}.grown(radius, radius);
  ByteFeatures& features = bytes(q.depth);
  const std::uint8_t* cells = features.at(square.read_by(filter.rows, filter.cols));
  if (!cells) return {};

  constexpr float kBarred = std::numeric_limits<float>::infinity();
  Disc disc;
  disc.weights = filter.weights.data();
  disc.rows = filter.rows;
  disc.cells = filter.cols;
  disc.unit = filter.unit;
  disc.features = cells;
  disc.stride = features.stride();
  for (int i = 0, y = square.y0, x = square.x0; i <= 2 * radius; ++i, ++y, ++x) {
    disc.row_costs[i] = q.places.contains(y, q.first_x) ? float(e.y.cost(q.anchor_y - y)) : kBarred;
    disc.column_costs[i] =
        q.places.contains(q.first_y, x) ? float(e.x.cost(q.anchor_x - x)) : kBarred;
  }
  responses_.work += std::max(radius, 1) + (radius > 1);
  return kernels().best_in_disc(radius, disc) + f.prepared->bias;
}

}  // namespace sparselets::detail
