// Correlation through Fourier tiles with their cells in the lanes. A filter that is not wanted
// costs nothing.
#include "banks/convolver.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

constexpr int kMostFilters = 10;        // in one product
constexpr int kCachedFloats = 1 << 16;  // of products, or of planes
constexpr int kStagger = 32;            // keeps spectra out of each other's cache sets
constexpr int kManyChannels = 4;        // from which the product costs more than the inverse

class ByCellConvolver final : public Convolver {
 public:
  ByCellConvolver(const FilterView& filters, TileSize tile)
      : Convolver(filters, {1, 1,
                            std::ptrdiff_t{tile.rows} * tile.cols * (filters.shape.channels | 1) +
                                kStagger}),
        tile_(tile),
        cells_(tile.rows * tile.cols) {
    if (filters.shape.channels >= kManyChannels) return;
    const int products = std::max(kCachedFloats / cells_, 1);
    batch_ = std::min(batch_, products);
    group_ = std::clamp(products / batch_, 1, group_);
  }

  void scan(const Scan& scan, const Sink& sink) const override;

 private:
  // Filters whose planes reach the sink together.
  struct Block {
    int first;
    std::vector<int> wanted;
    const float* spectra;
    float* planes;
    std::ptrdiff_t stride;
  };

  void pack(int first, int count, float* out) const override;
  int block_size(const Scan& scan, std::ptrdiff_t stride) const;
  void transform(const Scan& scan, const Batch& batch) const;
  void respond(const Batch& batch, const Block& block, const int* filters, int count) const;

  const TileSize tile_;
  const int cells_;
  int batch_ = kByCellBatch, group_ = kMostFilters;  // tiles and filters in one product
};

void ByCellConvolver::pack(int first, int, float* out) const {
  const BankShape& s = filters_.shape;
  const std::ptrdiff_t run = s.cols * s.channels, row = std::ptrdiff_t{tile_.cols} * s.channels;
  const float* weights = filters_.weights + first * filters_.size();
  const float scale = 2.0f / cells_;  // which the inverse transform leaves out
  std::vector<float> padded(tile_.rows * row);
  for (int y = 0; y < s.rows; ++y) {
    for (std::ptrdiff_t i = 0; i < run; ++i) padded[y * row + i] = scale * weights[y * run + i];
  }
  kernels().cell_spectra.forward(tile_, padded.data(), row, s.channels, out);
}

void ByCellConvolver::transform(const Scan& scan, const Batch& batch) const {
  thread_local Buffer<> memory;
  const BankShape& s = filters_.shape;
  for (int t = 0; t < batch.count; ++t) {
    const Rect& r = batch.tiles[t].positions;
    const Rect cells{r.y0, r.x0, r.y0 + tile_.rows, r.x0 + tile_.cols};
    const FeatureView in =
        window_cells(*batch.tiles[t].window, s, cells, scan.padding, s.channels, memory);
    kernels().cell_spectra.forward(tile_, in.data, in.row_stride, s.channels,
                                   batch.spectra + t * packing_.words);
  }
}

void ByCellConvolver::respond(const Batch& batch, const Block& block, const int* filters,
                              int count) const {
  thread_local Buffer<> memory, scratch_memory;
  const CellKernels& k = kernels().cell_spectra;
  const float *of_tiles[kByCellBatch], *of_filters[kMostFilters];
  for (int t = 0; t < batch.count; ++t) of_tiles[t] = batch.spectra + t * packing_.words;
  for (int n = 0; n < count; ++n) {
    of_filters[n] = block.spectra + (filters[n] - block.first) * packing_.words;
  }
  const std::ptrdiff_t stride = cells_ + kStagger;
  float* products = memory.reserve(batch.count * count * stride);
  k.multiply({of_tiles, of_filters, batch.count, count, filters_.shape.channels, cells_, products,
              stride});
  float* scratch = scratch_memory.reserve((tile_.rows + 32) * tile_.cols);
  for (int n = 0; n < count; ++n) {
    float* plane = block.planes + (filters[n] - block.first) * block.stride;
    for (int t = 0; t < batch.count; ++t) {
      k.inverse(tile_, products + (t * count + n) * stride, scratch,
                batch.tiles[t].block(plane, block.stride, filters_.bias + filters[n]));
    }
  }
}

// With few channels the planes should stay in cache, and with many the tiles' spectra.
int ByCellConvolver::block_size(const Scan& scan, std::ptrdiff_t stride) const {
  const int channels = filters_.shape.channels;
  const int least = channels < kManyChannels ? 1 : std::min(2 * channels, kFilterBlock / 2);
  const int block = round_up(std::max(int(kCachedFloats / stride), least), group_);
  return std::min(block, scan.last - scan.first);
}

void ByCellConvolver::scan(const Scan& scan, const Sink& sink) const {
  const Rect grain = ConvolutionPlan{Method::kFourierByCell, tile_}.grain(filters_.shape);
  const std::vector<OutputTile> tiles = output_tiles(scan, grain);
  const int total = int(tiles.size());
  const std::ptrdiff_t stride = plane_stride(scan.offsets().back());
  const int size = block_size(scan, stride);
  // A single block uses each batch's spectra at once, so the next batch takes their place.
  const bool once = scan.first + size >= scan.last;
  thread_local Buffer<> memory;
  float* spectra = memory.reserve((once ? std::min(batch_, total) : total) * packing_.words);
  float* planes = reserve_planes(size * stride);
  bool transformed = false;
  for (int first = scan.first; first < scan.last; first += size) {
    const int count = std::min(size, scan.last - first);
    if (!scan.wants(first, first + count)) continue;
    Block block{first, {}, packed(first, count), planes, stride};
    for (int n = first; n < first + count; ++n) {
      if (scan.wants(n, n + 1)) block.wanted.push_back(n);
    }
    const int wanted = int(block.wanted.size());
    for (int t = 0; t < total; t += batch_) {
      const Batch batch{&tiles[t], std::min(batch_, total - t),
                        spectra + (once ? 0 : t * packing_.words)};
      if (!transformed) transform(scan, batch);
      for (int n = 0; n < wanted; n += group_) {
        checkpoint();
        respond(batch, block, &block.wanted[n], std::min(group_, wanted - n));
      }
    }
    transformed = true;
    sink.floats({planes, stride, first, count});
  }
}

}  // namespace

std::unique_ptr<Convolver> by_cell_convolver(const FilterView& filters, TileSize tile) {
  return std::make_unique<ByCellConvolver>(filters, tile);
}

}  // namespace sparselets::detail
