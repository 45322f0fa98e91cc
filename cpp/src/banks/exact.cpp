#include "banks/exact.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

constexpr int kBatch = 24;  // tiles whose products with one panel stay in the second-level cache
constexpr int kCachedWords = 3 << 20;
constexpr float kFull = 32000;             // the most that a spectrum's Short holds
constexpr float kComplexRounding = 0.41f;  // root mean square, of both parts
constexpr float kUsualFeature = 0.3f;      // root mean square; HOG's is about half of this

// The largest scale at which the sum of a spectrum's two parts fits a Short, and the sum of its
// products with the features' spectra fits 32 bits.
float choose_weight_scale(const BankShape& s, const float* weights) {
  float of_filter = 1e-20f, of_channel = 1e-20f;
  std::vector<float> sums(s.channels);
  for (int n = 0; n < s.count; ++n) {
    std::fill(sums.begin(), sums.end(), 0.0f);
    for (int cell = 0; cell < s.rows * s.cols; ++cell) {
      for (float& sum : sums) sum += std::abs(*weights++);
    }
    of_filter = std::max(of_filter, std::accumulate(sums.begin(), sums.end(), 0.0f));
    of_channel = std::max(of_channel, *std::max_element(sums.begin(), sums.end()));
  }
  return std::min(kFull / (1.42f * of_channel), 2e9f / (kFull * of_filter));
}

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
      x += run, out += std::ptrdiff_t{run} * pitch;
    }
  }
}

// The cells in place if the map holds them all, otherwise a padded copy.
FeatureView input(const Window& window, const BankShape& shape, const Rect& cells,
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

thread_local Buffer<> plane_memory, input_memory;

}  // namespace

ExactScanner::ExactScanner(BankShape shape, const float* weights, const float* bias)
    : Scanner(shape),
      weights_(weights, weights + shape.count * filter_size()),
      bias_(round_up(shape.count, kFilterBlock)),
      tile_(plan_convolution(shape).tile),
      weight_scale_(choose_weight_scale(shape, weights)) {
  if (bias) std::copy_n(bias, shape.count, bias_.begin());
}

Rect ExactScanner::grain() const {
  return tile_ ? Rect{0, 0, tile_ - shape.rows + 1, tile_ - shape.cols + 1} : Rect{0, 0, 1, 16};
}

float ExactScanner::filter(int index, float* weights) const {
  std::copy_n(&weights_[index * filter_size()], filter_size(), weights);
  return bias_[index];
}

float ExactScanner::feature_scale() const { return kFull / float(tile_ * tile_); }

float ExactScanner::feature_rounding() const { return kComplexRounding * float(tile_) / kFull; }

float ExactScanner::weight_rounding() const {
  if (!tile_) return 0;
  return kComplexRounding * kUsualFeature * std::sqrt(float(shape.channels)) / weight_scale_;
}

Rounding ExactScanner::rounding(const Arithmetic&, int index) const {
  const float* w = &weights_[index * filter_size()];
  const double energy = std::inner_product(w, w + filter_size(), w, 0.0);
  return {energy * std::pow(feature_rounding(), 2) + std::pow(weight_rounding(), 2), energy};
}

std::ptrdiff_t ExactScanner::packed_size() const {
  return tile_ ? std::ptrdiff_t{2} * frequencies() * shape.channels : filter_size();
}

// Lays `count` filters side by side in `width` lanes.
void ExactScanner::pack(int first, int count, int width, float* out) const {
  const float* weights = &weights_[first * filter_size()];
  if (!tile_) {
    for (std::ptrdiff_t i = 0; i < filter_size(); ++i) {
      for (int n = 0; n < count; ++n) out[i * width + n] = weights[n * filter_size() + i];
    }
    return;
  }
  const Kernels& k = kernels();
  const std::ptrdiff_t part = std::ptrdiff_t{shape.channels} * width;
  const float scale = 1.0f / (tile_ * tile_);  // which the inverse transform leaves out
  std::vector<float> square(std::size_t(tile_) * tile_ * width);
  for (int c = 0; c < shape.channels; ++c) {
    for (int y = 0; y < shape.rows; ++y) {
      for (int x = 0; x < shape.cols; ++x) {
        const float* from = weights + std::ptrdiff_t{y * shape.cols + x} * shape.channels + c;
        for (int n = 0; n < count; ++n)
          square[(y * tile_ + x) * width + n] = scale * from[n * filter_size()];
      }
    }
    for (int n = 0; n < width; n += k.lanes) {
      k.float_spectra.forward(tile_, &square[n], tile_ * width, width, 1, out + c * width + n,
                              2 * part, part);
    }
  }
}

// The same, with two channels to a word.
void ExactScanner::pack_shorts(int first, int count, int width, float* out) const {
  std::vector<float> floats(packed_size() * width);
  pack(first, count, width, floats.data());
  const float scale = weight_scale_ * float(tile_ * tile_);
  for (const float* from = floats.data(); from < floats.data() + floats.size(); from += width) {
    for (int n = 0; n < width; ++n, ++from, ++out) {
      const Short pair[] = {Short(std::lrint(from[0] * scale)),
                            Short(std::lrint(from[width] * scale))};
      std::memcpy(out, pair, sizeof pair);
    }
  }
}

const float* ExactScanner::panels(bool shorts) const {
  const int lanes = kernels().lanes, width = tile_ ? 2 * lanes : lanes;
  const std::ptrdiff_t words = packed_size() >> shorts;
  const std::lock_guard lock(mutex_);
  if (!panels_.count({lanes, shorts})) {
    Buffer<> memory;
    // The product kernel prefetches one frequency ahead.
    float* out = memory.reserve(round_up(shape.count, lanes) * words +
                                std::ptrdiff_t{2} * shape.channels * width);
    parallel_for(ceil_div(shape.count, width), [&](std::size_t panel) {
      const int first = int(panel) * width, count = std::min(width, shape.count - first);
      (this->*(shorts ? &ExactScanner::pack_shorts : &ExactScanner::pack))(
          first, count, round_up(count, lanes), out + first * words);
    });
    panels_[{lanes, shorts}] = memory;
  }
  return panels_[{lanes, shorts}].data();
}

void ExactScanner::scan(const Scan& scan, const Sink& sink) const {
  tile_ ? scan_tiles(scan, sink) : scan_directly(scan, sink);
}

void ExactScanner::scan_tiles(const Scan& scan, const Sink& sink) const {
  const Kernels& k = kernels();
  const bool shorts = in_shorts(scan.arithmetic);
  const SpectrumKernels& spectral = shorts ? k.short_spectra : k.float_spectra;
  const float* filters = panels(shorts);
  const auto offsets = scan.offsets();
  const std::ptrdiff_t stride = plane_stride(offsets.back()), spectrum = frequencies();
  const int pitch = round_up(shape.channels, k.lanes), words = pitch >> shorts;

  struct Tile {
    std::size_t window;
    Rect positions;
  };
  std::vector<Tile> tiles;
  for (std::size_t w = 0; w < scan.windows.size(); ++w) {
    for (const Rect& r : scan.windows[w].positions.split(grain().rows(), grain().cols())) {
      tiles.push_back({w, r});
    }
  }
  const int total = int(tiles.size());
  // A short last batch joins the one before, rather than read every filter again.
  const auto batch_at = [&](int first) {
    return total - first < kBatch * 3 / 2 ? total - first : kBatch;
  };

  thread_local Buffer<> spectra_memory, product_memory;
  float* spectra = spectra_memory.reserve((total * spectrum + kBatch) * 2 * words);
  for (int first = 0; first < total; first += batch_at(first)) {
    checkpoint();
    const int count = batch_at(first);
    for (int t = 0; t < count; ++t) {
      const auto& [w, r] = tiles[first + t];
      const FeatureView in = input(scan.windows[w], shape, {r.y0, r.x0, r.y0 + tile_, r.x0 + tile_},
                                   scan.padding, pitch, input_memory);
      for (int c = 0; c < pitch; c += k.lanes) {
        spectral.forward(tile_, in.data + c, in.row_stride, pitch, feature_scale(),
                         spectra + (first * spectrum + t) * 2 * words + (c >> shorts),
                         std::ptrdiff_t{count} * 2 * words, words);
      }
    }
  }

  // Spectra that outgrow the caches are fetched once for two panels of filters.
  const int width = 2 * k.lanes;
  const int at_once = total * spectrum * 2 * words > kCachedWords ? 2 * width : width;
  float* planes = plane_memory.reserve(at_once * stride);
  float* products = product_memory.reserve(std::min(total, kBatch * 3 / 2) * spectrum * 2 * width);
  const auto respond = [&](int first, int filter, float* out) {
    const int count = batch_at(first);
    const int vectors = ceil_div(std::min(width, scan.last - filter), k.lanes);
    spectral.multiply(int(spectrum), spectra + first * spectrum * 2 * words, count, words,
                      shape.channels >> shorts, filters + filter * (packed_size() >> shorts),
                      vectors, 1 / (kFull * weight_scale_), products);
    for (int t = 0; t < count; ++t) {
      const auto& [w, r] = tiles[first + t];
      const Rect& all = scan.windows[w].positions;
      float* corner =
          out + offsets[w] + std::ptrdiff_t{r.y0 - all.y0} * all.cols() + (r.x0 - all.x0);
      for (int v = 0; v < vectors; ++v) {
        k.inverse(tile_, products + (t * vectors + v) * spectrum * 2 * k.lanes,
                  {corner + v * k.lanes * stride, stride, all.cols(), r.rows(), r.cols(),
                   all.x1 - r.x0, &bias_[filter + v * k.lanes]});
      }
    }
  };
  for (int filter = scan.first; filter < scan.last; filter += at_once) {
    const int block = std::min(at_once, scan.last - filter);
    if (!scan.wants(filter, filter + block)) continue;
    for (int first = 0; first < total; first += batch_at(first)) {
      checkpoint();
      for (int n = 0; n < block; n += width) respond(first, filter + n, planes + n * stride);
    }
    sink.floats({planes, stride, filter, block});
  }
}

void ExactScanner::scan_directly(const Scan& scan, const Sink& sink) const {
  const Kernels& k = kernels();
  const float* filters = panels(false);
  const auto offsets = scan.offsets();
  const std::ptrdiff_t stride = plane_stride(offsets.back());
  std::vector<Buffer<>> copies(scan.windows.size());
  std::vector<FeatureView> inputs;
  for (const Window& window : scan.windows) {
    inputs.push_back(input(window, shape, window.positions.read_by(shape.rows, shape.cols),
                           scan.padding, shape.channels, copies[inputs.size()]));
  }
  // A row of features is fetched once for a whole block of filters.
  float* planes = plane_memory.reserve(kFilterBlock * stride);
  for (int filter = scan.first; filter < scan.last; filter += kFilterBlock) {
    const int block = std::min(kFilterBlock, scan.last - filter);
    if (!scan.wants(filter, filter + block)) continue;
    for (std::size_t w = 0; w < inputs.size(); ++w) {
      const Rect& r = scan.windows[w].positions;
      for (int y = 0; y < r.rows(); ++y) {
        checkpoint();
        float* row = planes + offsets[w] + std::ptrdiff_t{y} * r.cols();
        for (int n = 0; n < block; n += k.lanes) {
          k.direct(inputs[w].at(y, 0), inputs[w].row_stride, shape.channels, shape.rows, shape.cols,
                   filters + (filter + n) * packed_size(),
                   {row + n * stride, stride, r.cols(), 1, r.cols(), r.cols(), &bias_[filter + n]});
        }
      }
    }
    sink.floats({planes, stride, filter, block});
  }
}

void ExactScanner::pool(const Scan& work, const std::vector<PoolCell>& cells, float* best) const {
  const Kernels& k = kernels();
  const auto offsets = work.offsets();
  const std::ptrdiff_t filters = work.last - work.first;
  const auto raise = [&](const Planes& planes) {
    for (int filter = planes.first; filter < planes.first + planes.count; ++filter) {
      for (const auto& [window, r, slot] : cells) {
        const std::ptrdiff_t cols = work.windows[window].positions.cols();
        const float* from = planes.of(filter) + offsets[window] + r.y0 * cols + r.x0;
        float low = 0, *high = best + slot * filters + (filter - work.first);
        if (r.cols() == cols) {
          k.floats.range(from, r.area(), &low, high);
        } else {
          for (int y = 0; y < r.rows(); ++y) k.floats.range(from + y * cols, r.cols(), &low, high);
        }
      }
    }
  };
  scan(work, {raise});
}

}  // namespace sparselets::detail
