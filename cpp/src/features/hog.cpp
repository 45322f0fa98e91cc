// Rows stream through: only a cell's height of gradients and three rows of cells are held.
#include "features/hog.hpp"

#include <numeric>

namespace sparselets::detail {
namespace {

int cell_count(int pixels, int cell) { return (2 * pixels + cell) / (2 * cell); }

// The first pixel past the centre of cell block - 1.
int block_start(int block, int cell) { return block * cell - (cell + 1) / 2; }

// The pixels that vote in the features' cells and their neighbours. The last ones may lie outside
// the image.
Rect voters(int rows, int cols, int cell, const Rect& f) {
  return Rect{block_start(f.y0, cell), block_start(f.x0, cell), block_start(f.y1 + 3, cell),
              block_start(f.x1 + 3, cell)} &
         Rect{1, 1, cell_count(rows, cell) * cell - 1, cell_count(cols, cell) * cell - 1};
}

// The latest rows of the gradients of `rect`. Past its end, the last row and column repeat.
class Gradients {
 public:
  Gradients(const Rect& pixels, int cell)
      : rect(pixels), rows_(cell), stride_(round_up(rect.cols() + cell / 2 + 1, 2 * kMostLanes)) {
    thread_local Buffer<> magnitudes;
    thread_local Buffer<std::uint8_t> bins;
    const std::size_t size = rows_ * stride_ + 4 * cell;
    magnitude_ = magnitudes.reserve(size);
    bin_ = bins.reserve(size);
  }

  float* magnitude(int y, int x) const { return magnitude_ + offset(y, x); }
  std::uint8_t* bin(int y, int x) const { return bin_ + offset(y, x); }

  void repeat_last_column(int y) const {
    std::fill_n(magnitude(y, rect.x1), rows_ / 2 + 1, *magnitude(y, rect.x1 - 1));
    std::fill_n(bin(y, rect.x1), rows_ / 2 + 1, *bin(y, rect.x1 - 1));
  }

  const Rect rect;

 private:
  std::ptrdiff_t offset(int y, int x) const {
    return std::min(y, rect.y1 - 1) % rows_ * stride_ + (x - rect.x0);
  }

  int rows_;
  std::ptrdiff_t stride_;
  float* magnitude_;
  std::uint8_t* bin_;
};

// Turns gradients into one map, a row of blocks at a time.
class Cells {
 public:
  Cells(const HogMap& map, const Rect& voters, const Patch* colours, Buffer<>& memory)
      : map_(map),
        voters_(voters),
        colours_(colours),
        // An odd number of cache lines keeps the lines out of each other's way.
        line_(round_up(blocks(), kMostLanes) | kMostLanes),
        rows_(memory.reserve(3 * (kBins + 1) * line_)) {}

  // Does all that the gradients up to row y allow.
  void advance(const Gradients& gradients, int y) {
    for (; next_ < map_.rect.rows() + 3; ++next_) {
      const int top = block_start(map_.rect.y0 + next_, map_.cell);
      if (std::min({top + map_.cell, voters_.y1, gradients.rect.y1}) > y + 1) return;
      vote(gradients, top);
      if (next_ >= 3) finish(map_.rect.y0 + next_ - 3);
    }
  }

 private:
  int blocks() const { return map_.rect.cols() + 3; }

  // The newest row shares its place with the oldest, of which only the energies are still needed.
  float* row(int j) const { return rows_ + (j + 3) % 3 * (kBins + 1) * line_; }

  void vote(const Gradients& gradients, int top) const {
    const int cell = map_.cell;
    const int left = block_start(map_.rect.x0, cell);
    VoterRow rows[kMaxCellSize];
    int count = 0;
    for (int y = std::max(top, voters_.y0); y < std::min(top + cell, voters_.y1); ++y) {
      const float down = (y - top + (cell % 2 ? 0.0f : 0.5f)) / cell;
      rows[count++] = {gradients.magnitude(y, left), gradients.bin(y, left), down};
    }
    kernels().histograms({rows, count, voters_.x0 - left, voters_.x1 - left, cell}, blocks(),
                         row(next_ - 1), row(next_), line_);
  }

  void finish(int y) const {
    constexpr int kFirst = 2;  // the entry of the first cell with neighbours on both sides
    const int n = map_.rect.cols();
    kernels().normalise(row(next_ - 3) + kFirst, row(next_ - 2) + kFirst, row(next_ - 1) + kFirst,
                        line_, n, map_.row(y));
    if (!colours_) return;
    const float* pixels = colours_->at((y + 1) * map_.cell, (map_.rect.x0 + 1) * map_.cell);
    kernels().opponent_cells(pixels, colours_->plane(), map_.cell, n,
                             map_.row(y) + kTextureChannel);
  }

  HogMap map_;
  Rect voters_;
  const Patch* colours_;
  std::ptrdiff_t line_;
  float* rows_;
  int next_ = 0;  // row of blocks
};

}  // namespace

CellSpec hog_cell(int channels) {
  std::vector<float> ceilings(channels, 1.0f);
  std::fill_n(ceilings.begin(), kTruncationChannel, 0.85f);
  std::fill_n(ceilings.begin(), kTextureChannel, 0.4f);
  CellSpec cell{std::vector<float>(channels), ceilings, ceilings, channels == kHogChannels};
  cell.padding[kTruncationChannel] = cell.fits_bytes;
  return cell;
}

std::vector<int> flipped_hog_channels(HogVariant variant, int channels, bool across, bool down) {
  std::vector<int> source(channels);
  std::iota(source.begin(), source.end(), 0);
  for (int bin = 0; bin < kBins; ++bin) {
    const int mirrored = across ? (27 - bin) % kBins : bin;
    source[bin] = down ? (kBins - mirrored) % kBins : mirrored;
  }
  for (int bin = 0; bin < kBins / 2; ++bin) source[kBins + bin] = kBins + source[bin] % (kBins / 2);
  for (int corner = 0; corner < 4 && variant == HogVariant::kTexture; ++corner) {
    source[kTextureChannel + corner] = kTextureChannel + (corner ^ (2 * across + down));
  }
  return source;
}

Rect hog_extent(int rows, int cols, int cell) {
  return {0, 0, std::max(cell_count(rows, cell) - 2, 0), std::max(cell_count(cols, cell) - 2, 0)};
}

Rect hog_source(int rows, int cols, int cell, const Rect& features) {
  return voters(rows, cols, cell, features).grown(1, 1) & Rect{0, 0, rows, cols};
}

float* HogMap::row(int y) const {
  return data + std::ptrdiff_t{y - rect.y0} * rect.cols() * kHogChannels;
}

FeatureView HogMap::view() const {
  return {data, rect.rows(), rect.cols(), kHogChannels, std::ptrdiff_t{rect.cols()} * kHogChannels};
}

void compute_hog(HogVariant variant, const Patch& image, const std::vector<HogMap>& maps,
                 const std::function<void(int)>& fill) {
  thread_local std::vector<Buffer<>> memory;
  memory.resize(std::max(memory.size(), maps.size()));
  std::vector<Cells> all;
  int largest = 1;
  for (const HogMap& map : maps) {
    if (map.rect.empty()) continue;
    all.emplace_back(map, voters(image.rows, image.cols, map.cell, map.rect),
                     variant == HogVariant::kColour ? &image : nullptr, memory[all.size()]);
    largest = std::max(largest, map.cell);
  }
  const Gradients gradients(image.rect.grown(-1, -1), largest);
  const Rect& inner = gradients.rect;
  for (int y = image.rect.y0 - 1; y < inner.y1; ++y) {
    if (fill) fill(y + 1);
    if (y < inner.y0 || all.empty()) continue;
    const int x = inner.x0;
    kernels().gradients({image.at(y - 1, x), image.at(y, x), image.at(y + 1, x)}, image.plane(),
                        inner.cols(), gradients.magnitude(y, inner.x0), gradients.bin(y, inner.x0));
    gradients.repeat_last_column(y);
    for (Cells& cells : all) cells.advance(gradients, y);
  }
}

void compute_hog(const BytePatch& image, const HogMap& map) {
  if (map.rect.empty()) return;
  thread_local Buffer<> cell_memory;
  // No pixel past the image's last gradient votes.
  const Rect inner = hog_source(image.rows, image.cols, map.cell, map.rect).grown(-1, -1);
  const Gradients gradients(inner, map.cell);
  Cells cells(map, inner, nullptr, cell_memory);

  // dlib takes pixels eight at a time and the rest singly, and the two ways break ties differently.
  const int voting = std::min(cell_count(image.cols, map.cell) * map.cell, image.cols) - 2;
  const int later = 1 + voting / 8 * 8 - inner.x0;

  const int x = inner.x0;
  for (int y = inner.y0; y < inner.y1; ++y) {
    kernels().byte_gradients({image.at(y - 1, x), image.at(y, x), image.at(y + 1, x)}, inner.cols(),
                             later, gradients.magnitude(y, x), gradients.bin(y, x));
    cells.advance(gradients, y);
  }
}

}  // namespace sparselets::detail
