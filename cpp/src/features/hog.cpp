#include "features/hog.hpp"

#include <cmath>

namespace sparselets::detail {
namespace {

int cell_count(int pixels, int cell) { return (2 * pixels + cell) / (2 * cell); }

// The first pixel past the centre of cell block - 1.
int block_start(int block, int cell) { return block * cell - (cell + 1) / 2; }

// The pixels that vote in the features' cells and their neighbours. The last ones may lie outside
// the image, and repeat its last gradient.
Rect voters(int rows, int cols, int cell, const Rect& f) {
  return Rect{block_start(f.y0, cell), block_start(f.x0, cell), block_start(f.y1 + 3, cell),
              block_start(f.x1 + 3, cell)} &
         Rect{1, 1, cell_count(rows, cell) * cell - 1, cell_count(cols, cell) * cell - 1};
}

}  // namespace

Rect hog_extent(int rows, int cols, int cell) {
  return {0, 0, std::max(cell_count(rows, cell) - 2, 0), std::max(cell_count(cols, cell) - 2, 0)};
}

Rect hog_source(int rows, int cols, int cell, const Rect& features) {
  return voters(rows, cols, cell, features).grown(1, 1) & Rect{0, 0, rows, cols};
}

void Gradients::compute(const Patch& patch) {
  rows_ = patch.rows;
  cols_ = patch.cols;
  rect_ = patch.rect.grown(-1, -1);
  if (rect_.empty()) return;
  const Kernels& k = kernels();
  const int n = rect_.cols();
  stride_ = round_up(n + kMaxCellSize / 2, 16);
  float* magnitude = magnitude_.reserve(rect_.rows() * stride_);
  std::uint8_t* bin = bin_.reserve(rect_.rows() * stride_);

  thread_local Buffer<> memory;
  const std::ptrdiff_t plane = round_up(n + 2, 16);
  float* planes = memory.reserve(9 * plane);
  const auto row = [&](int y) { return planes + y % 3 * 3 * plane; };
  for (int y = patch.rect.y0; y < patch.rect.y1; ++y) {
    k.split_colours(patch.at(y, patch.rect.x0), n + 2, row(y), plane);
    if (y <= rect_.y0) continue;
    k.gradients(row(y - 2), row(y - 1), row(y), plane, n, magnitude, bin);
    std::fill(magnitude + n, magnitude + stride_, magnitude[n - 1]);
    std::fill(bin + n, bin + stride_, bin[n - 1]);
    magnitude += stride_;
    bin += stride_;
  }
}

void Gradients::hog(int cell, const Rect& features, float* out, std::ptrdiff_t row_stride) const {
  if (features.empty()) return;
  const Kernels& k = kernels();
  const Rect pixels = voters(rows_, cols_, cell, features);
  const int cells = features.cols() + 2, left = block_start(features.x0, cell);

  // Only the last three rows of cells are held.
  thread_local Buffer<> memory;
  const std::ptrdiff_t line = round_up(cells + 1, 16), size = line * (7 * kCellFloats + 4);
  float* blocks = memory.reserve(size);
  std::fill_n(blocks, size, 0.0f);
  const auto histograms = [&](int y) { return blocks + (4 + (y + 3) % 3) * line * kCellFloats; };
  const auto energies = [&](int y) { return blocks + (7 * kCellFloats + (y & 1)) * line; };
  const auto norms = [&](int y) { return energies(y) + 2 * line; };

  for (int j = 0; j < features.rows() + 3; ++j) {
    const int top = block_start(features.y0 + j, cell);
    for (int y = std::max(top, pixels.y0); y < std::min(top + cell, pixels.y1); ++y) {
      const auto at = (std::min(y, rows_ - 2) - rect_.y0) * stride_ + (left - rect_.x0);
      k.vote(magnitude_.data() + at, bin_.data() + at, pixels.x0 - left, pixels.x1 - left, cell,
             (y - top + (cell % 2 ? 0.0f : 0.5f)) / cell, blocks);
    }
    k.gather_cells(blocks, cells, histograms(j - 1), histograms(j), energies(j - 1));
    if (j < 2) continue;
    const float *upper = energies(j - 2), *lower = energies(j - 1);
    float* norm = norms(j);
    for (int x = 0; x < cells - 1; ++x) {
      norm[x] = 1 / std::sqrt((upper[x] + upper[x + 1]) + (lower[x] + lower[x + 1]) + 1e-4f);
    }
    if (j < 3) continue;
    k.normalise(histograms(j - 2) + kCellFloats, norms(j - 1), norm, features.cols(),
                out + (j - 3) * row_stride);
  }
}

}  // namespace sparselets::detail
