#include "detection/propose/atom_planes.hpp"

#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

// Mixed at once: enough to repay reading the atoms' responses, and few enough to stay in cache.
constexpr int kRowsAtOnce = 32;

// Rows are mixed in groups, and each may give two results.
constexpr int kRowGroup = 2 * kByteRows;

constexpr int kSlotBytes = 2 * kByteChunk;  // a chunk of the responses of a pair of atoms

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
  cached_ = nullptr;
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

  cached_rows_ = std::max(kRowsAtOnce, round_up(most_rows_, kRowGroup) + kRowGroup);
  const int planes = cached_rows_ * phases() + most_rows_ * (step_ + 1);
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
  const float* padding = features.search.pyramid->spec.features->cell.padding.data();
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

// Where the first pair of channels starts, for the cell at (y, x) from the first position's.
std::ptrdiff_t AtomPlanes::cell_offset(int y, int x) const {
  return (y % step_ * step_ + x % step_) * (atoms_->channels / 2) * channel_stride_ +
         2 * (y / step_ * stride + x / step_);
}

// Planes by phase of the rows, column of the folded patch, and pair of channels.
void AtomPlanes::fold(const AtomFamily& family, int phase_x) {
  const int pairs = atoms_->channels / 2;
  std::uint8_t* out = folded_.reserve(step_ * atoms_->read_cols() * pairs * channel_stride_);
  const std::ptrdiff_t bytes = 2 * (size + ceil_div(atoms_->rows, step_) * stride);
  for (int y = 0; y < step_; ++y) {
    for (int x = 0; x < atoms_->read_cols(); ++x) {
      const std::uint8_t* left = channels_.data() + cell_offset(y, phase_x + x);
      const std::uint8_t* right = channels_.data() + cell_offset(y, phase_x + atoms_->cols - 1 - x);
      for (int pair = 0; pair < pairs; ++pair, out += channel_stride_) {
        const std::ptrdiff_t at = pair * channel_stride_;
        kernels().bytes.fold_bytes(left + at, right + at, family.flips[pair], bytes, out);
      }
    }
  }
}

void AtomPlanes::correlate(int family, int phase) {
  const int pairs = atoms_->channels / 2;
  const int cols = atoms_->read_cols();
  offsets_.clear();
  for (int y = phase / step_; y < phase / step_ + atoms_->rows; ++y) {
    for (int x = 0; x < cols; ++x) {
      const std::ptrdiff_t first =
          atoms_->folded()
              ? (y % step_ * cols + x) * pairs * channel_stride_ + 2 * (y / step_) * stride
              : cell_offset(y, phase % step_ + x);
      for (int pair = 0; pair < pairs; ++pair) offsets_.push_back(first + pair * channel_stride_);
    }
  }
  const AtomFamily& own = atoms_->families[family];
  ByteProduct product = own.correlation.product(0, own.rows_among(atoms_by_phase_[phase]));
  product.positions = size;
  product.in = (atoms_->folded() ? folded_ : channels_).data();
  product.offsets = offsets_.data();
  product.in_chunk_stride = 2 * kByteChunk;
  product.paired = true;
  product.out = responses_.data() + phase_starts_[phase] + family * kSlotBytes;
  product.out_stride = atoms_->families.size() * kSlotBytes;
  product.out_chunk_stride = chunk_stride(phase);
  kernels().bytes.multiply_bytes(product);
}

std::ptrdiff_t AtomPlanes::chunk_stride(int phase) const {
  int most = 0;
  for (const AtomFamily& family : atoms_->families) {
    most = std::max(most, family.rows_among(atoms_by_phase_[phase]));
  }
  return round_up(most, kByteRows) / 2 * atoms_->families.size() * kSlotBytes;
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
  for (int family = 0; family < int(atoms_->families.size()); ++family) {
    // The first row of phases has every column that the others have.
    for (int x = 0; x < step_; ++x) {
      if (atoms_->folded() && atoms_by_phase_[x] > 0) fold(atoms_->families[family], x);
      for (int phase = x; phase < phases(); phase += step_) {
        checkpoint();
        if (atoms_by_phase_[phase] > 0) correlate(family, phase);
      }
    }
  }
}

bool AtomPlanes::mix_rows(const AtomMix& mix, int first) {
  const int results = mix.activations.results_per_row();
  const int rows = results * mix.activations.rows();
  const int last = std::min(first + mix.most_rows, rows);
  if (cached_ == &mix && first >= first_row_ && last <= first_row_ + cached_rows_) return false;
  cached_ = &mix;
  first_row_ = first - first % (results * kByteRows);
  ByteProduct product = mix.activations.product(
      first_row_ / results, std::min(cached_rows_, rows - first_row_) / results);
  offsets_.clear();
  for (const int pair : mix.pairs) offsets_.push_back(atoms_->slots[pair] * kSlotBytes);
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
