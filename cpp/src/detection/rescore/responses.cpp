#include "detection/rescore/responses.hpp"

namespace sparselets::detail {
namespace {

constexpr int kLineBits = 11;
constexpr int kFeatureMargin = 48;  // cells around the start positions, for windows and moves
constexpr int kReadMargin = 16;     // cells around a read, for the next ones

}  // namespace

// Neighbouring candidates ask for the same responses. A thread keeps them in a small
// direct-mapped cache, which each tile takes over by a new owner number.
TileResponses::TileResponses(const Search& s, const Tile& own, const Rect& around)
    : search(s), tile(own), around_(around) {
  thread_local Buffer<CacheLine> cache;
  thread_local std::uint32_t owners = 0;
  lines_ = cache.reserve(1 << kLineBits);
  owner_ = ++owners;
}

Rect TileResponses::likely(int depth) const {
  const int k = 1 << depth;
  const Rect scaled{k * around_.y0, k * around_.x0, k * around_.y1, k * around_.x1};
  return scaled.grown(kFeatureMargin, kFeatureMargin);
}

// Where a level is not cached, a few candidates need only the cells around them. Once that has cost
// half as much as all that the tile is likely to need, all of it is computed.
const LevelPart& TileResponses::features(int depth, const Rect& read) {
  LevelPart& part = features_[depth];
  if ((read & part.rect).area() < read.area()) {
    Rect wanted = read.grown(kReadMargin, kReadMargin);
    if (2 * computed_[depth] > likely(depth).area()) wanted = wanted | likely(depth) | part.rect;
    part = search.pyramid->part(level(depth), wanted, memory_[depth]);
    computed_[depth] += std::max(wanted.area(), part.rect.area());
  }
  return part;
}

void TileResponses::copy_features(int depth, const Rect& cells, std::vector<float>& out) {
  const std::vector<float>& padding = search.pyramid->spec.features->cell.padding;
  const Rect real = cells & extent(depth);
  const LevelPart& part = features(depth, real);
  for (int y = cells.y0; y < cells.y1; ++y) {
    for (int x = cells.x0; x < cells.x1; ++x) {
      const float* cell = real.contains(y, x) ? part.at(y, x) : padding.data();
      out.insert(out.end(), cell, cell + padding.size());
    }
  }
}

void TileResponses::respond(int filter, int depth, int y, int x0, int x1, float* out) {
  constexpr int kOrigin = 1 << 10;  // makes positions in the padding positive
  for (int x = x0; x < x1;) {
    const int start = (x + kOrigin) / 16 * 16 - kOrigin;
    const int end = std::min(x1, start + 16);
    const std::uint64_t key = (std::uint64_t(filter * (kMaxDepth + 1) + depth) << 40) |
                              (std::uint64_t(y + kOrigin) << 18) |
                              std::uint64_t(start + kOrigin) / 16;
    CacheLine& line = lines_[key * 0x9e3779b97f4a7c15u >> (64 - kLineBits)];
    if (line.key != key || line.owner != owner_) {
      line.key = key;
      line.owner = owner_;
      line.known = 0;
    }
    const std::uint32_t asked = (1u << (end - start)) - (1u << (x - start));
    for (std::uint32_t missing = asked & ~line.known; missing;) {
      const int from = __builtin_ctz(missing);
      const int to = from + __builtin_ctz(~(missing >> from));
      compute(search.plan.filters[filter], depth, y, start + from, start + to, line.values + from);
      missing &= ~0u << to;
    }
    line.known |= asked;
    for (; x < end; ++x) *out++ = line.values[x - start];
  }
}

void TileResponses::compute(const FilterPlan& filter, int depth, int y, int x0, int x1,
                            float* out) {
  work += x1 - x0;
  const PreparedFilter& f = *filter.prepared;
  const int rows = filter.read_rows;
  const int cols = filter.read_cols;
  const Rect level = extent(depth);
  const LevelPart& part = features(depth, Rect{y, x0, y + 1, x1}.read_by(rows, cols) & level);
  for (int x = x0, count; x < x1; x += count, out += count) {
    const Rect all{y, x, y + rows, x + cols};
    const Rect real = all & level;
    count = real.cols() == cols ? std::min(x1, level.x1 - cols + 1) - x : 1;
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
    const int channels = part.view.channels;
    const float* weights = f.weights + (real.y0 - y) * f.row_stride + (real.x0 - x) * channels;
    PatchView patches[16];
    for (int i = 0; i < count; ++i)
      patches[i] = {part.at(real.y0, real.x0 + i), part.view.row_stride};
    kernels().best.respond({weights, f.row_stride}, real.rows(), real.cols() * channels, patches,
                           count, out);
    for (int i = 0; i < count; ++i) out[i] += constant;
  }
}

}  // namespace sparselets::detail
