#include "banks/sparse.hpp"

#include <cstring>

#include "check.hpp"
#include "parallel.hpp"

namespace sparselets::detail {

SparseScanner::SparseScanner(BankShape atom_shape, const float* atoms, CsrView csr,
                             const float* bias)
    : Scanner({csr.rows, atom_shape.rows, atom_shape.cols, atom_shape.channels}),
      atoms_(atom_shape, atoms, nullptr),
      row_starts_(csr.row_starts, csr.row_starts + csr.rows + 1),
      bias_(csr.rows) {
  require(row_starts_[0] == 0 && std::is_sorted(row_starts_.begin(), row_starts_.end()),
          "the activations' row starts must rise from 0");
  require_finite(csr.values, row_starts_.back(), "the activations");
  for (std::int32_t i = 0; i < row_starts_.back(); ++i) {
    require(csr.columns[i] >= 0 && csr.columns[i] < atom_shape.count, "an activation names atom ",
            csr.columns[i], " of ", atom_shape.count);
    activations_.push_back({csr.columns[i], csr.values[i]});
  }
  if (bias) std::copy_n(bias, csr.rows, bias_.begin());
}

float SparseScanner::filter(int index, float* weights) const {
  std::vector<float> atom(filter_size());
  std::fill_n(weights, atom.size(), 0.0f);
  for (std::int32_t i = row_starts_[index]; i < row_starts_[index + 1]; ++i) {
    atoms_.filter(activations_[i].atom, atom.data());
    for (std::size_t j = 0; j < atom.size(); ++j) weights[j] += activations_[i].value * atom[j];
  }
  return bias_[index];
}

// Atom responses as [strip][atom][position].
const float* SparseScanner::strips(const Scan& scan, const std::vector<Run>& runs) const {
  const std::ptrdiff_t strip = kernels().strip, count = atoms_.shape.count;
  const std::ptrdiff_t positions = runs.back().to + runs.back().count + runs.back().repeats;
  thread_local Buffer<> memory;
  // The product kernel prefetches one strip ahead.
  float* out = memory.reserve((positions + 2 * strip) * count);
  atoms_.scan({scan.windows, 0, int(count), scan.padding}, [&](const Planes& planes) {
    for (const Run& run : runs) {
      for (std::ptrdiff_t done = 0; done < run.count;) {
        const std::ptrdiff_t at = run.to + done, n = std::min(run.count - done, strip - at % strip);
        const float* from = planes.data + run.from + done;
        float* to = out + (at / strip * count + planes.first) * strip + at % strip;
        done += n;
        for (int i = 0; i < planes.count; ++i, from += planes.stride, to += strip) {
          std::memcpy(to, from, n * sizeof(float));
          if (done == run.count) std::fill_n(to + n, run.repeats, from[n - 1]);
        }
      }
    }
  });
  return out;
}

Mix SparseScanner::mix(const float* strips, std::ptrdiff_t count, int first, int last) const {
  return {strips,        int(count),  atoms_.shape.count, &row_starts_[first], activations_.data(),
          &bias_[first], last - first};
}

void SparseScanner::scan(const Scan& scan, const Sink& sink) const {
  const Kernels& k = kernels();
  const std::ptrdiff_t positions = scan.offsets().back(), stride = plane_stride(positions);
  if (positions == 0) return;
  const std::ptrdiff_t count = ceil_div<std::ptrdiff_t>(positions, k.strip);
  const float* atoms = strips(scan, {{0, 0, positions, count * k.strip - positions}});
  thread_local Buffer<> memory;
  float* planes = memory.reserve(kFilterBlock * stride);
  for (int first = scan.first; first < scan.last; first += kFilterBlock) {
    const int last = std::min(first + kFilterBlock, scan.last);
    if (!scan.wants(first, last)) continue;
    checkpoint();
    k.mix(mix(atoms, count, first, last), planes, stride);
    sink({planes, stride, first, last - first});
  }
}

void SparseScanner::pool(const Scan& scan, const std::vector<PoolCell>& cells, float* best) const {
  const Kernels& k = kernels();
  const auto offsets = scan.offsets();

  // Each slot's positions fill whole strips.
  std::vector<Run> runs;
  std::vector<std::pair<int, std::ptrdiff_t>> slot_ends;
  std::ptrdiff_t to = 0;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const auto& [window, r, slot] = cells[i];
    const std::ptrdiff_t cols = scan.windows[window].positions.cols();
    for (const Rect& part : r.split(r.cols() == cols ? r.rows() : 1, r.cols())) {
      runs.push_back({offsets[window] + part.y0 * cols + part.x0, to, part.area(), 0});
      to += part.area();
    }
    if (i + 1 < cells.size() && cells[i + 1].slot == slot) continue;
    runs.back().repeats = round_up<std::ptrdiff_t>(to, k.strip) - to;
    to += runs.back().repeats;
    slot_ends.emplace_back(slot, to / k.strip);
  }
  const float* atoms = strips(scan, runs);

  // A block's activations and running maxima stay in the second-level cache.
  const int filters = scan.last - scan.first;
  const int block = int((256 << 10) / (activations_.size() * 8 / shape.count + 4 * k.lanes) + 1);
  thread_local Buffer<> memory;
  float* lanes = memory.reserve(std::size_t(block) * k.lanes);
  for (int first = scan.first; first < scan.last; first += block) {
    const int last = std::min(first + block, scan.last);
    std::ptrdiff_t begin = 0;
    for (const auto& [slot, end] : slot_ends) {
      checkpoint();
      k.mix_max(mix(atoms + begin * k.strip * atoms_.shape.count, end - begin, first, last), lanes,
                best + std::ptrdiff_t{slot} * filters + (first - scan.first));
      begin = end;
    }
  }
}

}  // namespace sparselets::detail
