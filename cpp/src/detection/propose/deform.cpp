// Only anchors are needed: every step-th row and column. The child's scores are dealt out into
// step x step planes by the phase of their row and column. Each displacement is then a constant
// offset into one plane, and the passes along y and x are flat loops whatever the level's width.
#include "detection/propose/deform.hpp"

namespace sparselets::detail {

namespace {

thread_local Buffer<char> memory;

Tap<float> tap(const float* source, double cost, float) { return {source, {float(-cost)}}; }

Tap<Short> tap(const Short* source, double cost, float per_unit) {
  // The offset makes truncation round to the nearest on both sides of zero.
  const double units = std::clamp<double>(cost * per_unit, -kShortCost, kShortCost);
  const auto gain = Short(kShortCost - int(units + kShortCost + 0.5));
  return {source, {gain, gain}};
}

}  // namespace

template <class T>
void add_deformed(const ChildScores<T>& child, const Edge& edge, int radius_y, int radius_x,
                  const ScoreMap& parent) {
  constexpr int kLine = 64 / sizeof(T);
  const PlaneKernels<T>& k = plane_kernels<T>();
  const Rect anchors = edge.anchors(parent.rect), stored = child.stored & child.valid;
  const int step = edge.step(), rows = parent.rect.rows();
  const int top = anchors.y0 - radius_y, left = anchors.x0 - radius_x;
  const int cols = round_up(parent.rect.cols() + 2 * radius_x / step, kLine / 2);
  const int phase_rows = rows + 2 * radius_y / step;
  const std::ptrdiff_t plane = round_up<std::ptrdiff_t>(phase_rows * cols + 5 * kLine, kLine);

  const int border_size = step * (cols + 2 * kLine);
  T* phases = reinterpret_cast<T*>(
      memory.reserve(((step * step + step + 1) * plane + 2 * border_size) * sizeof(T)));
  T* columns = phases + step * step * plane;
  T* result = columns + step * plane;
  T *border = result + plane, *nothing = border + border_size;
  std::fill_n(border, 2 * border_size, kLowestOf<T>);
  std::fill(border + std::clamp(child.valid.x0 - left, 0, border_size),
            border + std::clamp(std::max(child.valid.x1, child.valid.x0) - left, 0, border_size),
            child.outside);

  for (int phase = 0; phase < step; ++phase) {
    int done = 0;
    const auto deal = [&](int until, const T* fill, bool reads) {
      const int end = std::clamp(ceil_div(until - top - phase, step), done, phase_rows);
      if (end == done) return;
      const std::ptrdiff_t y = top + phase + done * step - child.stored.y0;
      k.split_phases(reads ? child.data + y * child.stride + (stored.x0 - child.stored.x0) : fill,
                     reads ? step * child.stride : 0, end - done, cols,
                     reads ? stored.x0 - left : 0, reads ? stored.x1 - left : 0, fill, step,
                     phases + phase * step * plane + done * cols, cols, plane);
      done = end;
    };
    deal(child.valid.y0, nothing, false);
    if (!stored.empty()) {
      deal(stored.y0, border, false);
      deal(stored.y1, border, true);
    }
    deal(child.valid.y1, border, false);
    deal(top + step * (phase_rows + 1), nothing, false);
  }

  thread_local std::vector<Tap<T>> taps;
  const float per_unit = 1 / child.unit;
  taps.resize(2 * std::max(radius_y, radius_x) + 1);
  const std::ptrdiff_t size = std::ptrdiff_t{rows} * cols;
  for (int phase = 0; phase < std::min(step, 2 * radius_x + 1); ++phase) {
    for (int t = 0; t <= 2 * radius_y; ++t) {
      taps[t] = tap(phases + ((t & (step - 1)) * step + phase) * plane + (t >> edge.octaves) * cols,
                    edge.y.cost(radius_y - t), per_unit);
    }
    k.best_tap(taps.data(), 2 * radius_y + 1, size, columns + phase * plane);
  }
  for (int t = 0; t <= 2 * radius_x; ++t) {
    taps[t] = tap(columns + (t & (step - 1)) * plane + (t >> edge.octaves),
                  edge.x.cost(radius_x - t), per_unit);
  }
  k.best_tap(taps.data(), 2 * radius_x + 1, size, result);
  k.add_rows(result, cols, rows, parent.rect.cols(), child.unit, parent.data, parent.stride);
}

template void add_deformed(const ChildScores<float>&, const Edge&, int, int, const ScoreMap&);
template void add_deformed(const ChildScores<Short>&, const Edge&, int, int, const ScoreMap&);

}  // namespace sparselets::detail
