// Correlation through small Fourier tiles with a filter in each lane.
#include <cmath>
#include <cstring>

#include "banks/convolver.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

constexpr int kBatch = kByFilterBatch;  // whose products with a panel stay in the second cache
constexpr int kCachedWords = 3 << 20;

int frequencies_of(int tile) {
  return tile == 8 ? kFrequencies<8> : tile == 16 ? kFrequencies<16> : kFrequencies<32>;
}

// A short last batch joins the one before, rather than read every filter again.
int batch_size(int left) { return left < kBatch * 3 / 2 ? left : kBatch; }

class ByFilterConvolver final : public Convolver {
 public:
  ByFilterConvolver(const FilterView& filters, int tile, float short_scale)
      : Convolver(filters, {2 * kernels().lanes, kernels().lanes,
                            std::ptrdiff_t{short_scale ? 1 : 2} * frequencies_of(tile) *
                                filters.shape.channels}),
        tile_(tile),
        frequencies_(frequencies_of(tile)),
        short_scale_(short_scale),
        per_word_(short_scale ? 2 : 1),
        pitch_(round_up(filters.shape.channels, kernels().lanes)),
        words_(pitch_ / per_word_),
        spectral_(short_scale ? kernels().short_spectra : kernels().float_spectra) {}

  void scan(const Scan& scan, const Sink& sink) const override;

 private:
  void pack(int first, int count, float* out) const override;
  void pack_floats(int first, int count, int width, float* out) const;
  void transform(const Scan& scan, const Batch& batch) const;
  void respond(const Scan& scan, const Batch& batch, int filter, const float* panel, float* planes,
               std::ptrdiff_t stride) const;

  const int tile_;
  const std::ptrdiff_t frequencies_;
  const float short_scale_;
  const int per_word_;       // channels
  const int pitch_, words_;  // a cell's channels, in whole vectors, and the words that they take
  const SpectrumKernels spectral_;
};

// Lays `count` filters side by side in `width` lanes.
void ByFilterConvolver::pack_floats(int first, int count, int width, float* out) const {
  const Kernels& k = kernels();
  const BankShape& s = filters_.shape;
  const std::ptrdiff_t size = filters_.size(), part = std::ptrdiff_t{s.channels} * width;
  const float scale = 1.0f / (tile_ * tile_);  // which the inverse transform leaves out
  std::vector<float> square(std::size_t(tile_) * tile_ * width);
  for (int c = 0; c < s.channels; ++c) {
    for (int y = 0; y < s.rows; ++y) {
      for (int x = 0; x < s.cols; ++x) {
        const float* from =
            filters_.weights + first * size + std::ptrdiff_t{y * s.cols + x} * s.channels + c;
        float* to = &square[(y * tile_ + x) * width];
        for (int n = 0; n < count; ++n) to[n] = scale * from[n * size];
      }
    }
    for (int n = 0; n < width; n += k.lanes) {
      k.float_spectra.forward(tile_, &square[n], tile_ * width, width, 1, out + c * width + n,
                              2 * part, part);
    }
  }
}

void ByFilterConvolver::pack(int first, int count, float* out) const {
  const int width = round_up(count, packing_.lanes);
  if (!short_scale_) return pack_floats(first, count, width, out);
  std::vector<float> floats(2 * packing_.words * width);
  pack_floats(first, count, width, floats.data());
  const float scale = short_scale_ * float(tile_ * tile_);
  for (std::size_t row = 0; row < floats.size(); row += 2 * width) {
    for (int n = 0; n < width; ++n) {
      const Short pair[] = {Short(std::lrint(floats[row + n] * scale)),
                            Short(std::lrint(floats[row + width + n] * scale))};
      std::memcpy(out++, pair, sizeof pair);
    }
  }
}

void ByFilterConvolver::transform(const Scan& scan, const Batch& batch) const {
  thread_local Buffer<> memory;
  const float scale = kFullSpectrum / float(tile_ * tile_);
  for (int t = 0; t < batch.count; ++t) {
    const Rect& r = batch.tiles[t].positions;
    const FeatureView in =
        window_cells(*batch.tiles[t].window, filters_.shape,
                     {r.y0, r.x0, r.y0 + tile_, r.x0 + tile_}, scan.padding, pitch_, memory);
    for (int c = 0; c < pitch_; c += packing_.lanes) {
      spectral_.forward(tile_, in.data + c, in.row_stride, pitch_, scale,
                        batch.spectra + std::ptrdiff_t{t} * 2 * words_ + c / per_word_,
                        std::ptrdiff_t{batch.count} * 2 * words_, words_);
    }
  }
}

void ByFilterConvolver::respond(const Scan& scan, const Batch& batch, int filter,
                                const float* panel, float* planes, std::ptrdiff_t stride) const {
  thread_local Buffer<> memory;
  const Kernels& k = kernels();
  const int last = std::min(filter + packing_.width, scan.last);
  if (!scan.wants(filter, last)) return;
  const int vectors = ceil_div(last - filter, k.lanes);
  float* products = memory.reserve(batch.count * frequencies_ * 2 * packing_.width);
  spectral_.multiply(int(frequencies_), batch.spectra, batch.count, words_,
                     filters_.shape.channels / per_word_, panel, vectors,
                     short_scale_ ? 1 / (kFullSpectrum * short_scale_) : 1, products);
  for (int t = 0; t < batch.count; ++t) {
    for (int v = 0; v < vectors; ++v) {
      const int n = v * k.lanes;
      if (!scan.wants(filter + n, std::min(filter + n + k.lanes, last))) continue;
      k.inverse(tile_, products + (t * vectors + v) * frequencies_ * 2 * k.lanes,
                batch.tiles[t].block(planes + n * stride, stride, filters_.bias + filter + n));
    }
  }
}

void ByFilterConvolver::scan(const Scan& scan, const Sink& sink) const {
  const ConvolutionPlan plan{Method::kFourierByFilter, {tile_, tile_}};
  const std::vector<OutputTile> tiles = output_tiles(scan, plan.grain(filters_.shape));
  const int total = int(tiles.size());
  const std::ptrdiff_t spectrum = frequencies_ * 2 * words_;
  thread_local Buffer<> memory;
  float* spectra = memory.reserve(total * spectrum + kBatch * 2 * words_);
  std::vector<Batch> batches;
  for (int first = 0; first < total; first += batches.back().count) {
    checkpoint();
    batches.push_back({&tiles[first], batch_size(total - first), spectra + first * spectrum});
    transform(scan, batches.back());
  }

  // Spectra that outgrow the caches are fetched once for two panels of filters.
  const int width = packing_.width;
  const int at_once = total * spectrum > kCachedWords ? 2 * width : width;
  const std::ptrdiff_t stride = plane_stride(scan.offsets().back());
  float* planes = reserve_planes(at_once * stride);
  for (int filter = scan.first; filter < scan.last; filter += at_once) {
    const int block = std::min(at_once, scan.last - filter);
    if (!scan.wants(filter, filter + block)) continue;
    const float* panels = packed(filter, block);
    for (const Batch& batch : batches) {
      checkpoint();
      for (int n = 0; n < block; n += width) {
        respond(scan, batch, filter + n, panels + n * packing_.words, planes + n * stride, stride);
      }
    }
    sink.floats({planes, stride, filter, block});
  }
}

}  // namespace

std::unique_ptr<Convolver> by_filter_convolver(const FilterView& filters, int tile,
                                               float short_scale) {
  return std::make_unique<ByFilterConvolver>(filters, tile, short_scale);
}

}  // namespace sparselets::detail
