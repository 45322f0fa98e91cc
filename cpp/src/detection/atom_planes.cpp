#include "detection/atom_planes.hpp"

#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

// Mixed at once: enough to repay reading the atoms' responses, and few enough to stay in cache.
constexpr int kRowsAtOnce = 24;

}  // namespace

void AtomPlanes::reset(const AtomSource& source, const NestedAtoms& atoms) {
  atoms_ = &atoms;
  octaves_ = source.octaves;
  step_ = source.step();
  needed_ = {};
  live = {};
  reach_ = 0;
  most_rows_ = 1;
  atoms_by_phase_.assign(phases(), 0);
  held_ = nullptr;
}

void AtomPlanes::need(const AtomMix& mix, const Rect& anchors, int reach) {
  if (anchors.empty()) return;
  needed_ = needed_ | anchors.grown(reach, reach);
  reach_ = std::max(reach_, reach);
  most_rows_ = std::max(most_rows_, mix.most_rows);
  mix.for_each_phase(step_, [&](int phase) {
    atoms_by_phase_[phase] = std::max(atoms_by_phase_[phase], mix.atoms);
  });
}

void AtomPlanes::lay_out(const Rect& extent) {
  const Rect touching{1 - atoms_->rows, 1 - atoms_->cols, extent.y1, extent.x1};
  const Rect cells = needed_ & touching;
  if (cells.empty() || extent.empty()) return;
  live = {floor_div(cells.y0, step_), floor_div(cells.x0, step_), ceil_div(cells.y1, step_),
          ceil_div(cells.x1, step_)};
  const bool whole_rows = cells.cols() == touching.cols();
  stride = live.cols() + (whole_rows ? 0 : ceil_div(atoms_->cols + reach_, step_));
  size = round_up<std::ptrdiff_t>(live.rows() * stride, kByteLine);
  guard_ = round_up<std::ptrdiff_t>((reach_ / step_ + 1) * stride + reach_ + 1, kByteLine);
  plane_stride = (size + guard_) | kByteLine;  // odd, so that planes do not compete for cache sets

  held_rows_ = std::max(kRowsAtOnce, round_up(most_rows_, kByteRows) + kByteRows);
  const int planes = held_rows_ * phases() + most_rows_ * (step_ + 1);
  std::fill_n(mixed_.reserve(guard_ + planes * plane_stride), guard_, 0);
  for (int i = 0; i < planes; ++i) std::fill_n(plane(i) + size, plane_stride - size, 0);
}

void AtomPlanes::project(TileResponses& features) {
  const std::ptrdiff_t beyond = ceil_div(atoms_->rows, step_) * stride + atoms_->cols;
  const std::ptrdiff_t count = round_up<std::ptrdiff_t>(size + beyond, kByteLine);
  const int rows = int(ceil_div(count, stride));
  const int pairs = atoms_->channels / 2;
  channel_stride_ = 2 * count + kByteLine;
  std::uint8_t* out = channels_.reserve(phases() * pairs * channel_stride_);

  const Rect cells =
      Rect{0, 0, step_ * rows, step_ * int(stride)}.moved(step_ * live.y0, step_ * live.x0);
  const Rect real = cells & features.extent(octaves_);
  const LevelPart& part = features.features(octaves_, real);
  const float* padding = feature_spec(features.search.pyramid->spec.features).padding.data();
  for (int phase = 0; phase < phases(); ++phase, out += pairs * channel_stride_) {
    cells_.assign(rows * stride, padding);
    const int left = cells.x0 + phase % step_;
    const int begin = std::max(ceil_div(real.x0 - left, step_), 0);
    const int end = ceil_div(real.x1 - left, step_);
    for (int row = 0; row < rows && begin < end; ++row) {
      const int y = cells.y0 + row * step_ + phase / step_;
      if (y < real.y0 || y >= real.y1) continue;
      const float* first = part.at(y, left + begin * step_);
      const float** to = &cells_[row * stride + begin];
      for (int x = 0; x < end - begin; ++x) to[x] = first + x * step_ * kCellChannels;
    }
    kernels().bytes.project_cells(cells_.data(), count, atoms_->projection.data(), pairs, out,
                                  channel_stride_);
  }
}

void AtomPlanes::correlate(int phase) {
  const int pairs = atoms_->channels / 2;
  offsets_.clear();
  for (int y = phase / step_; y < phase / step_ + atoms_->rows; ++y) {
    for (int x = phase % step_; x < phase % step_ + atoms_->cols; ++x) {
      const std::ptrdiff_t first = (y % step_ * step_ + x % step_) * pairs * channel_stride_ +
                                   2 * (y / step_ * stride + x / step_);
      for (int pair = 0; pair < pairs; ++pair) offsets_.push_back(first + pair * channel_stride_);
    }
  }
  ByteProduct product = atoms_->correlation.product(0, atoms_by_phase_[phase]);
  product.positions = size;
  product.in = channels_.data();
  product.offsets = offsets_.data();
  product.in_chunk_stride = 2 * kByteChunk;
  product.paired = true;
  product.out = responses_.data() + phase_starts_[phase];
  product.out_stride = 2 * kByteChunk;
  product.out_chunk_stride = chunk_stride(phase);
  kernels().bytes.multiply_bytes(product);
}

void AtomPlanes::compute(TileResponses& features) {
  if (!needed_.empty()) lay_out(features.extent(octaves_));
  if (live.empty()) return;
  project(features);
  const std::ptrdiff_t chunks = ceil_div<std::ptrdiff_t>(size, kByteChunk);
  phase_starts_.assign(1, 0);
  for (int phase = 0; phase < phases(); ++phase) {
    phase_starts_.push_back(phase_starts_.back() + chunks * chunk_stride(phase));
  }
  responses_.reserve(phase_starts_.back());
  for (int phase = 0; phase < phases(); ++phase) {
    checkpoint();
    if (atoms_by_phase_[phase] > 0) correlate(phase);
  }
  offsets_.resize(ceil_div(atoms_->count, 2));
  for (std::size_t pair = 0; pair < offsets_.size(); ++pair) offsets_[pair] = pair * 2 * kByteChunk;
}

bool AtomPlanes::mix_rows(const AtomMix& mix, int first) {
  const int rows = mix.activations.rows();
  const int last = std::min(first + mix.most_rows, rows);
  if (held_ == &mix && first >= first_row_ && last <= first_row_ + held_rows_) return false;
  held_ = &mix;
  first_row_ = first - first % kByteRows;
  ByteProduct product =
      mix.activations.product(first_row_, std::min(held_rows_, rows - first_row_));
  product.positions = size;
  product.offsets = offsets_.data();
  product.out_stride = phases() * plane_stride;
  product.out_chunk_stride = kByteChunk;
  mix.for_each_phase(step_, [&](int phase) {
    product.in = responses_.data() + phase_starts_[phase];
    product.in_chunk_stride = chunk_stride(phase);
    product.out = plane(phase);
    kernels().bytes.multiply_bytes(product);
  });
  return true;
}

}  // namespace sparselets::detail
