#include "banks/sparse.hpp"

#include <cmath>
#include <numeric>

#include "support/check.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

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
      atoms_(atom_shape, atoms, nullptr),
      row_starts_(csr.row_starts, csr.row_starts + csr.rows + 1) {
  require(row_starts_[0] == 0 && std::is_sorted(row_starts_.begin(), row_starts_.end()),
          "the activations' row starts must rise from 0");
  require_finite(csr.values, row_starts_.back(), "the activations");
  for (std::int32_t i = 0; i < row_starts_.back(); ++i) {
    require(csr.columns[i] >= 0 && csr.columns[i] < atom_shape.count, "an activation names atom ",
            csr.columns[i], " of ", atom_shape.count);
    weights_.activations.push_back({std::uint32_t(csr.columns[i]) * kStripBytes, {csr.values[i]}});
  }
  weights_.scales.assign(atom_shape.count, 1);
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

// Each atom's responses fill 16 bits. The unit is then the smallest at which every response is in
// range and every activation is below 1.
std::unique_ptr<SparseScanner::Quantised> SparseScanner::quantise(
    const std::vector<float>& ceilings) const {
  constexpr float kFull = 32000;
  auto result = std::make_unique<Quantised>();
  Quantised& out = *result;
  std::vector<float> weights(filter_size());
  for (int k = 0; k < atoms_.shape.count; ++k) {
    atoms_.filter(k, weights.data());
    out.scales.push_back(kFull / response_bound(weights, 0, ceilings));
  }
  out.unit = 0;
  for (int n = 0; n < shape.count; ++n) {
    const float bias = filter(n, weights.data());
    out.unit = std::max(out.unit, response_bound(weights, bias, ceilings) / kShortRange);
    out.roundings.push_back(
        {0, std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0)});
  }
  for (const Activation<float>& a : weights_.activations) {
    out.unit = std::max(out.unit, std::abs(a.value[0]) / out.scales[atom_of(a)] * (32768 / kFull));
  }
  for (const Activation<float>& a : weights_.activations) {
    const auto value = Short(std::lround(a.value[0] / out.scales[atom_of(a)] / out.unit * 32768));
    out.activations.push_back({a.offset, {value, value}});
  }
  for (const float bias : weights_.bias) out.bias.push_back(Short(std::lround(bias / out.unit)));
  for (int n = 0; n < shape.count; ++n) {
    out.roundings[n].variance = rounding_variance(out, n, out.roundings[n].energy);
    out.precise = out.precise && out.roundings[n].negligible();
  }
  return result;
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

// Besides the atoms' own errors, their responses, the products and the bias are each rounded.
double SparseScanner::rounding_variance(const Quantised& shorts, int index, double energy) const {
  const auto square = [](double x) { return x * x; };
  const double step = square(shorts.unit) / 12;
  double variance = step + energy * square(atoms_.feature_rounding());
  for (std::int32_t i = row_starts_[index]; i < row_starts_[index + 1]; ++i) {
    const Activation<float>& a = weights_.activations[i];
    variance += step + square(a.value[0]) * (square(atoms_.weight_rounding()) +
                                             square(1 / shorts.scales[atom_of(a)]) / 12);
  }
  return variance;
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
          &row_starts_[first],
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
    sink({planes, stride, first, last - first, weights.unit});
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
          weights.unit, lanes, best + std::ptrdiff_t{slot} * filters + (first - scan.first));
      begin = end;
    }
  }
}

}  // namespace sparselets::detail
