#include "banks/sparse.hpp"

#include <cmath>
#include <numeric>

#include "support/check.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

constexpr float kFull = 32000;   // the largest of an atom's responses, in 16 bits
constexpr int kMostRepeats = 4;  // of an activation that is too large for 16 bits
constexpr float kUnitRange =
    64;  // between a bank's filters, so that blank ones have room for costs

thread_local Buffer<char> strip_memory, plane_memory;

// The largest size of a response to features between 0 and the ceilings.
float response_bound(const std::vector<float>& weights, float bias,
                     const std::vector<float>& ceilings) {
  float high = bias, low = bias;
  for (auto w = weights.begin(); w != weights.end();) {
    for (auto ceiling = ceilings.begin(); ceiling != ceilings.end(); ++ceiling, ++w) {
      high += std::max(*w, 0.0f) * *ceiling;
      low += std::min(*w, 0.0f) * *ceiling;
    }
  }
  return std::max({high, -low, 1e-20f});
}

}  // namespace

SparseScanner::SparseScanner(BankShape atom_shape, const float* atoms, CsrView csr,
                             const float* bias)
    : Scanner({csr.rows, atom_shape.rows, atom_shape.cols, atom_shape.channels}),
      atoms_(atom_shape, atoms, nullptr) {
  const auto& starts = weights_.row_starts = {csr.row_starts, csr.row_starts + csr.rows + 1};
  require(starts[0] == 0 && std::is_sorted(starts.begin(), starts.end()),
          "the activations' row starts must rise from 0");
  require_finite(csr.values, starts.back(), "the activations");
  for (std::int32_t i = 0; i < starts.back(); ++i) {
    require(csr.columns[i] >= 0 && csr.columns[i] < atom_shape.count, "an activation names atom ",
            csr.columns[i], " of ", atom_shape.count);
    weights_.activations.push_back({std::uint32_t(csr.columns[i]) * kStripBytes, {csr.values[i]}});
  }
  weights_.scales.assign(atom_shape.count, 1);
  weights_.units.assign(csr.rows, 1);
  weights_.bias.resize(csr.rows);
  if (bias) std::copy_n(bias, csr.rows, weights_.bias.begin());
}

float SparseScanner::filter(int index, float* weights) const {
  const std::ptrdiff_t size = filter_size();
  std::fill_n(weights, size, 0.0f);
  each_activation(index, [&](int k, float value) {
    const float* atom = atoms_.weights(k);
    for (std::ptrdiff_t j = 0; j < size; ++j) weights[j] += value * atom[j];
  });
  return weights_.bias[index];
}

// Each atom's responses fill 16 bits, and each filter's must stay within kShortRange.
std::unique_ptr<SparseScanner::Quantised> SparseScanner::quantise(
    const std::vector<float>& ceilings) const {
  auto out = std::make_unique<Quantised>();
  std::vector<float> weights(filter_size()), units;
  std::vector<double> energies;
  for (int k = 0; k < atoms_.shape.count; ++k) {
    atoms_.filter(k, weights.data());
    out->scales.push_back(kFull / response_bound(weights, 0, ceilings));
  }
  for (int n = 0; n < shape.count; ++n) {
    const float bias = filter(n, weights.data());
    units.push_back(response_bound(weights, bias, ceilings) / kShortRange);
    energies.push_back(std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0));
  }
  const float least = *std::max_element(units.begin(), units.end()) / kUnitRange;
  for (int n = 0; n < shape.count; ++n)
    quantise_filter(n, std::max(units[n], least), energies[n], *out);
  return out;
}

// An activation must be below 1 in the filter's unit. Where atoms cancel each other, such a unit
// would round too coarsely, so a finer one is taken and the large activations are repeated.
void SparseScanner::quantise_filter(int index, float least_unit, double energy,
                                    Quantised& out) const {
  float fitting = 0;
  int terms = 1;  // each is rounded, and the bias is one
  double of_atoms = energy * std::pow(atoms_.feature_rounding(), 2);
  each_activation(index, [&](int k, double value) {
    fitting = std::max(fitting, float(std::abs(value) / out.scales[k] * (32768 / kFull)));
    of_atoms +=
        value * value * (std::pow(atoms_.weight_rounding(), 2) + std::pow(out.scales[k], -2) / 12);
    ++terms;
  });
  const auto precise = float(std::sqrt(0.3 * Rounding::kNegligible * energy * 12 / terms));
  const float unit = std::max(least_unit, std::clamp(precise, fitting / kMostRepeats, fitting));
  each_activation(index, [&](int k, float value) {
    for (long left = std::lround(value / out.scales[k] / unit * 32768); left;) {
      const auto share = Short(std::clamp(left, -32767L, 32767L));
      out.activations.push_back({std::uint32_t(k) * kStripBytes, {share, share}});
      left -= share;
      terms += left != 0;
    }
  });
  out.row_starts.push_back(std::int32_t(out.activations.size()));
  out.bias.push_back(Short(std::lround(weights_.bias[index] / unit)));
  out.units.push_back(unit);
  out.roundings.push_back({of_atoms + terms * double(unit) * unit / 12, energy, unit});
  out.precise = out.precise && out.roundings.back().negligible();
}

const SparseScanner::Quantised& SparseScanner::quantised(const Arithmetic& arithmetic) const {
  ensure(int(arithmetic.ceilings().size()) == shape.channels, "16 bits need each channel's range");
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Quantised>& entry = quantised_[arithmetic.ceilings()];
  if (!entry) entry = quantise(arithmetic.ceilings());
  return *entry;
}

void SparseScanner::prepare(const Arithmetic& arithmetic,
                            const std::optional<ConvolutionPlan>& plan) const {
  atoms_.prepare(arithmetic, plan);
  if (arithmetic.precision() == Precision::kInt16) quantised(arithmetic);
}

double SparseScanner::cost(Precision precision) const {
  const double nonzeros = double(weights_.activations.size()) / shape.count;
  return sparselet_cost(shape, atoms_.shape.count, nonzeros, precision);
}

Arithmetic SparseScanner::fastest_arithmetic(const std::vector<float>& ceilings) const {
  const Arithmetic shorts = Arithmetic::int16(ceilings);
  return quantised(shorts).precise ? shorts : Arithmetic();
}

// Atom responses as [strip][atom][position].
template <class T>
const T* SparseScanner::strips(const Weights<T>& weights, const Scan& scan,
                               const std::vector<Run>& runs) const {
  const MixKernels<T>& k = mix_kernels<T>();
  const std::ptrdiff_t strip = k.strip, count = atoms_.shape.count;
  const std::ptrdiff_t positions = runs.back().to + runs.back().count + runs.back().repeats;
  // The product kernel prefetches one strip ahead.
  T* out = reinterpret_cast<T*>(strip_memory.reserve((positions + 2 * strip) * count * sizeof(T)));
  const Scan of_atoms{scan.windows,    0,        int(count), scan.padding, nullptr,
                      scan.arithmetic, scan.plan};
  const auto interleave = [&](const Planes& planes) {
    for (const Run& run : runs) {
      for (std::ptrdiff_t done = 0; done < run.count;) {
        const std::ptrdiff_t at = run.to + done, n = std::min(run.count - done, strip - at % strip);
        T* to = out + (at / strip * count + planes.first) * strip + at % strip;
        k.convert(planes.data + run.from + done, planes.stride, planes.count, int(n),
                  &weights.scales[planes.first], to, strip);
        done += n;
        for (int i = 0; i < planes.count && done == run.count; ++i, to += strip) {
          std::fill_n(to + n, run.repeats, to[n - 1]);
        }
      }
    }
  };
  atoms_.scan(of_atoms, {interleave});
  return out;
}

template <class T>
const T* SparseScanner::whole_strips(const Weights<T>& weights, const Scan& scan) const {
  const std::ptrdiff_t positions = scan.offsets().back(), strip = mix_kernels<T>().strip;
  return strips(weights, scan, {{0, 0, positions, round_up(positions, strip) - positions}});
}

const float* SparseScanner::atom_strips(const Scan& scan) const {
  return whole_strips(weights_, scan);
}

template <class T>
Mix<T> SparseScanner::mix(const Weights<T>& weights, const T* strips, std::ptrdiff_t count,
                          int first, int last) const {
  return {strips,
          int(count),
          atoms_.shape.count,
          &weights.row_starts[first],
          weights.activations.data(),
          &weights.bias[first],
          last - first};
}

template <class T>
void SparseScanner::scan_with(const Weights<T>& weights, const Scan& scan,
                              const std::function<void(const PlanesOf<T>&)>& sink) const {
  const MixKernels<T>& k = mix_kernels<T>();
  const std::ptrdiff_t positions = scan.offsets().back(), stride = plane_stride<T>(positions);
  if (positions == 0) return;
  const std::ptrdiff_t count = ceil_div<std::ptrdiff_t>(positions, k.strip);
  const T* atoms = whole_strips(weights, scan);
  T* planes = reinterpret_cast<T*>(
      plane_memory.reserve(std::min(kFilterBlock, shape.count) * stride * sizeof(T)));
  for (int first = scan.first; first < scan.last; first += kFilterBlock) {
    const int last = std::min(first + kFilterBlock, scan.last);
    if (!scan.wants(first, last)) continue;
    checkpoint();
    k.mix(mix(weights, atoms, count, first, last), planes, stride);
    sink({planes, stride, first, last - first, weights.units.data()});
  }
}

void SparseScanner::scan(const Scan& scan, const Sink& sink) const {
  if (scan.arithmetic.precision() == Precision::kInt16 && sink.shorts) {
    scan_with<Short>(quantised(scan.arithmetic), scan, sink.shorts);
  } else {
    scan_with(weights_, scan, sink.floats);
  }
}

void SparseScanner::pool(const Scan& scan, const std::vector<PoolCell>& cells, float* best) const {
  if (scan.arithmetic.precision() == Precision::kInt16) {
    pool_with<Short>(quantised(scan.arithmetic), scan, cells, best);
  } else {
    pool_with(weights_, scan, cells, best);
  }
}

template <class T>
void SparseScanner::pool_with(const Weights<T>& weights, const Scan& scan,
                              const std::vector<PoolCell>& cells, float* best) const {
  const MixKernels<T>& k = mix_kernels<T>();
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
  const T* atoms = strips(weights, scan, runs);

  // A block's activations and running maxima stay in the second-level cache.
  const int filters = scan.last - scan.first, vector_bytes = 4 * kernels().lanes;
  const int block =
      int((256 << 10) / (weights_.activations.size() * 8 / shape.count + vector_bytes) + 1);
  thread_local Buffer<T> memory;
  T* lanes = memory.reserve(std::size_t(block) * vector_bytes / sizeof(T));
  for (int first = scan.first; first < scan.last; first += block) {
    const int last = std::min(first + block, scan.last);
    std::ptrdiff_t begin = 0;
    for (const auto& [slot, end] : slot_ends) {
      checkpoint();
      k.mix_max(
          mix(weights, atoms + begin * k.strip * atoms_.shape.count, end - begin, first, last),
          &weights.units[first], lanes,
          best + std::ptrdiff_t{slot} * filters + (first - scan.first));
      begin = end;
    }
  }
}

}  // namespace sparselets::detail
