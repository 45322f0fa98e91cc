#include "detection/place.hpp"

#include <limits>
#include <utility>

#include "detection/boxes.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

constexpr double kLowest = -std::numeric_limits<double>::infinity();
constexpr int kLineBits = 11;
constexpr int kFeatureMargin = 48;  // cells around the start positions, for windows and moves

}  // namespace

// Neighbouring candidates ask for the same responses. A thread keeps them in a small
// direct-mapped cache, which each Placer takes over by a new owner number.
Placer::Placer(const Search& search, int tile, const Rect& around)
    : s_(search), g_(search.grammar), tile_(search.tiles[tile]), around_(around) {
  thread_local Buffer<Line> cache;
  thread_local std::uint32_t owners = 0;
  thread_local ByteFeatures bytes[kMaxDepth + 1];
  bytes_ = bytes;
  lines_ = cache.reserve(1 << kLineBits);
  owner_ = ++owners;
}

void Placer::use_model(int model) {
  if (model_ != &g_.models[model]) symbols_.clear();
  model_ = &g_.models[model];
}

double Placer::score(const Candidate& c, std::vector<Placement>* filters) {
  use_model(c.model);
  effort_ = Effort::kAll;
  return rule(c.rule, 0, c.y, c.x, filters).score;
}

// The best place of a child of the parent at (y, x).
Placer::Best Placer::move(const Edge& e, int depth, int y, int x) {
  const int below = depth + e.octaves, ay = e.anchor_y(y), ax = e.anchor_x(x);
  if (level(below) < model_->first_level ||
      !model_->domain(s_.pyramid.extent(level(below))).contains(ay, ax)) {
    return {kLowest, ay, ax};
  }
  return e.to_filter ? move_filter(e, below, ay, ax) : move_symbol(e, below, ay, ax);
}

Placer::Best Placer::rule(int index, int depth, int y, int x, std::vector<Placement>* filters) {
  const Rule& r = g_.rules[index];
  Best total{model_->bias(r.bias, level(depth)), y, x};
  for (int i = r.first_edge; i < r.last_edge; ++i) {
    const Edge& e = g_.edges[i];
    const int below = depth + e.octaves;
    const Best best = move(e, depth, y, x);
    if (best.score == kLowest) return {kLowest, y, x};
    total.add(best);
    total.score += model_->bias(e.bias, level(below));
    if (!filters) continue;
    if (e.to_filter) {
      const Filter& f = g_.filters[e.target];
      filters->push_back({cell_box(best.y, best.x, f.rows, f.cols, s_.cell_pixels(level(below))),
                          e.target, level(below), best.y, best.x});
    } else {
      rule(symbol(e.target, below, best.y, best.x).second, below, best.y, best.x, filters);
    }
  }
  return total;
}

// The best score and its rule.
std::pair<Placer::Best, int> Placer::symbol(int index, int depth, int y, int x) {
  const auto [entry, added] =
      symbols_.try_emplace({effort_, index, depth, y, x}, Best{kLowest, y, x}, 0);
  if (added) checkpoint();
  for (int r = g_.symbols[index].first_rule; added && r < g_.symbols[index].last_rule; ++r) {
    const Best best = rule(r, depth, y, x, nullptr);
    if (best.score > entry->second.first.score) entry->second = {best, r};
  }
  return entry->second;
}

Placer::Best Placer::move_symbol(const Edge& e, int depth, int ay, int ax) {
  const Rect moves = Rect{ay, ax, ay + 1, ax + 1}.grown(e.y.reach, e.x.reach) &
                     model_->domain(s_.pyramid.extent(level(depth)));
  Best best{kLowest, ay, ax};
  for (int x = moves.x0; x < moves.x1; ++x) {
    for (int y = moves.y0; y < moves.y1; ++y) {
      Best moved = symbol(e.target, depth, y, x).first;
      moved.score = moved.score - e.y.cost(ay - y) - e.x.cost(ax - x);
      if (moved.score > best.score) best = moved;
    }
  }
  return best;
}

// Searches outwards from the anchor, skipping moves that not even the tile's peak could pay for.
Placer::Best Placer::move_filter(const Edge& e, int depth, int ay, int ax) {
  const Filter& f = g_.filters[e.target];
  const Rect moves = Rect{ay, ax, ay + 1, ax + 1}.grown(e.y.reach, e.x.reach) &
                     model_->fitting(s_.pyramid.extent(level(depth)), f.rows, f.cols);
  if (moves.empty()) return {kLowest, ay, ax};
  // Costs are convex, so the affordable moves form runs around the cheapest one.
  const int cy = std::clamp(ay - e.y.cheapest, moves.y0, moves.y1 - 1);
  const int cx = std::clamp(ax - e.x.cheapest, moves.x0, moves.x1 - 1);
  Best best{kLowest, cy, cx};
  if (effort_ != Effort::kAll && screen_filter(e, depth, ay, ax, moves, best)) return best;
  float values[2 * kMaxReach + 1];
  const auto visit = [&](int y, int x0, int x1) {
    respond(e.target, depth, y, x0, x1, values);
    const double row_cost = e.y.cost(ay - y);
    for (int x = x0; x < x1; ++x) {
      const double score = values[x - x0] - row_cost - e.x.cost(ax - x);
      if (score > best.score ||
          (score == best.score && std::tie(x, y) < std::tie(best.x, best.y))) {
        best = {score, y, x};
      }
    }
  };
  visit(cy, std::max(cx - 2, moves.x0), std::min(cx + 3, moves.x1));
  const double peak = tile_.peak(e.target, depth);
  const auto visit_row = [&](int y) {
    if (y < moves.y0 || y >= moves.y1) return false;
    const double budget = peak + f.slack - best.score - e.y.cost(ay - y);
    if (e.x.cost(ax - cx) > budget) return false;
    int x0 = cx, x1 = cx + 1;
    while (x0 > moves.x0 && e.x.cost(ax - x0 + 1) <= budget) --x0;
    while (x1 < moves.x1 && e.x.cost(ax - x1) <= budget) ++x1;
    if (y != cy || x0 < cx - 2 || x1 > cx + 3) visit(y, x0, x1);
    return true;
  };
  bool up = true, down = true;
  for (int d = 1; up || down; ++d) up = up && visit_row(cy - d), down = down && visit_row(cy + d);
  visit_row(cy);
  return best;
}

Rect Placer::likely(int depth) const {
  const int k = 1 << depth;
  return Rect{k * around_.y0, k * around_.x0, k * around_.y1, k * around_.x1}.grown(kFeatureMargin,
                                                                                    kFeatureMargin);
}

// Where a level is not held, this computes all that the tile is likely to need at once.
const LevelPart& Placer::features(int depth, const Rect& read) {
  LevelPart& part = features_[depth];
  if ((read & part.rect).area() < read.area()) {
    part = s_.pyramid.part(level(depth),
                           likely(depth) | read.grown(kFeatureMargin, kFeatureMargin) | part.rect,
                           memory_[depth]);
  }
  return part;
}

void Placer::respond(int filter, int depth, int y, int x0, int x1, float* out) {
  constexpr int kOrigin = 1 << 10;  // makes positions in the padding positive
  for (int x = x0; x < x1;) {
    const int start = (x + kOrigin) / 16 * 16 - kOrigin, end = std::min(x1, start + 16);
    const std::uint64_t key = (std::uint64_t(filter * (kMaxDepth + 1) + depth) << 40) |
                              (std::uint64_t(y + kOrigin) << 18) |
                              std::uint64_t(start + kOrigin) / 16;
    Line& line = lines_[key * 0x9e3779b97f4a7c15u >> (64 - kLineBits)];
    if (line.key != key || line.owner != owner_)
      line.key = key, line.owner = owner_, line.known = 0;
    const std::uint32_t asked = (1u << (end - start)) - (1u << (x - start));
    for (std::uint32_t missing = asked & ~line.known; missing;) {
      const int from = __builtin_ctz(missing), to = from + __builtin_ctz(~(missing >> from));
      compute(g_.filters[filter], depth, y, start + from, start + to, line.values + from);
      missing &= ~0u << to;
    }
    line.known |= asked;
    for (; x < end; ++x) *out++ = line.values[x - start];
  }
}

void Placer::compute(const Filter& f, int depth, int y, int x0, int x1, float* out) {
  responses_ += x1 - x0;
  const Rect extent = s_.pyramid.extent(level(depth));
  const Rect read = Rect{y, x0, y + 1, x1}.read_by(f.rows, f.cols) & extent;
  const LevelPart& part = features(depth, read);
  for (int x = x0, count; x < x1; x += count, out += count) {
    const Rect all{y, x, y + f.rows, x + f.cols}, real = all & extent;
    count = real.cols() == f.cols ? std::min(x1, extent.x1 - f.cols + 1) - x : 1;
    const auto sum = [&](int i, int j) {
      return f.padding_sums[(i - y) * f.sums_stride + (j - x)];
    };
    if (real.empty()) {
      std::fill_n(out, count, f.bias + sum(all.y1, all.x1));
      continue;
    }
    const float inside = (sum(real.y1, real.x1) - sum(real.y0, real.x1)) -
                         (sum(real.y1, real.x0) - sum(real.y0, real.x0));
    const float constant = f.bias + (sum(all.y1, all.x1) - inside);
    kernels().dots(f.weights + (real.y0 - y) * f.row_stride + (real.x0 - x) * kHogChannels,
                   f.row_stride, part.view.at(real.y0 - part.rect.y0, real.x0 - part.rect.x0),
                   part.view.row_stride, real.rows(), real.cols(), count, out);
    for (int i = 0; i < count; ++i) out[i] += constant;
  }
}

}  // namespace sparselets::detail
