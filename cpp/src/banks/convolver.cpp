#include "banks/convolver.hpp"

#include <cstring>

#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

// Copies `cells` of a window, `pitch` floats a cell. Cells that no position reads become padding
// too, so that rounding does not depend on what lies around the window.
void gather(const Window& window, const BankShape& shape, const Rect& cells, const float* padding,
            int pitch, float* out) {
  const FeatureView& map = window.map;
  const Rect real =
      cells & window.positions.read_by(shape.rows, shape.cols) & Rect{0, 0, map.rows, map.cols};
  const std::size_t bytes = map.channels * sizeof(float);
  for (int y = cells.y0; y < cells.y1; ++y) {
    for (int x = cells.x0; x < cells.x1;) {
      int run = 1;
      if (real.contains(y, x)) {
        if (pitch == map.channels) run = real.x1 - x;
        std::memcpy(out, map.at(y, x), run * bytes);
      } else if (padding) {
        std::memcpy(out, padding, bytes);
      } else {
        std::memset(out, 0, bytes);
      }
      x += run;
      out += std::ptrdiff_t{run} * pitch;
    }
  }
}

}  // namespace

FeatureView window_cells(const Window& window, const BankShape& shape, const Rect& cells,
                         const float* padding, int pitch, Buffer<>& memory) {
  const FeatureView& map = window.map;
  const Rect real =
      window.positions.read_by(shape.rows, shape.cols) & Rect{0, 0, map.rows, map.cols};
  if (pitch == map.channels && (cells & real).area() == cells.area()) {
    return {map.at(cells.y0, cells.x0), cells.rows(), cells.cols(), pitch, map.row_stride};
  }
  float* copy = memory.reserve(cells.area() * pitch);
  gather(window, shape, cells, padding, pitch, copy);
  return {copy, cells.rows(), cells.cols(), pitch, std::ptrdiff_t{cells.cols()} * pitch};
}

void Convolver::pack_into(int first, int count, Buffer<>& memory) const {
  const int width = packing_.width;
  float* out = memory.reserve(round_up(count, packing_.lanes) * packing_.words);
  parallel_for(ceil_div(count, width), [&](std::size_t panel) {
    const int done = int(panel) * width;
    pack(first + done, std::min(width, count - done), out + done * packing_.words);
  });
}

void Convolver::keep_packed(double max_bytes) {
  if (packed_bytes() <= max_bytes) pack_into(0, filters_.shape.count, kept_);
}

const float* Convolver::packed(int first, int count) const {
  if (kept_.data()) return kept_.data() + first * packing_.words;
  thread_local Buffer<> memory;
  pack_into(first, count, memory);
  return memory.data();
}

PlaneBlock OutputTile::block(float* planes, std::ptrdiff_t plane_stride, const float* bias) const {
  const Rect& all = window->positions;
  return {planes + offset,  plane_stride,          all.cols(), positions.rows(),
          positions.cols(), all.x1 - positions.x0, bias};
}

std::vector<OutputTile> output_tiles(const Scan& scan, const Rect& grain) {
  std::vector<OutputTile> tiles;
  std::ptrdiff_t start = 0;
  for (const Window& window : scan.windows) {
    const Rect& all = window.positions;
    for (const Rect& r : all.split(grain.rows(), grain.cols())) {
      const std::ptrdiff_t offset = std::ptrdiff_t{r.y0 - all.y0} * all.cols() + (r.x0 - all.x0);
      tiles.push_back({&window, r, start + offset});
    }
    start += all.area();
  }
  return tiles;
}

float* reserve_planes(std::size_t floats) {
  thread_local Buffer<> memory;
  return memory.reserve(floats);
}

}  // namespace sparselets::detail
