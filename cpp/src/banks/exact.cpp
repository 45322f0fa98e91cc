#include "banks/exact.hpp"

#include <cmath>
#include <numeric>

namespace sparselets::detail {
namespace {

constexpr double kSparePackedBytes = 256e6;  // kept for plans before the last two
constexpr float kComplexRounding = 0.41f;    // root mean square, of both parts
constexpr float kUsualFeature = 0.3f;        // root mean square; HOG's is about half of this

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
  return std::min(kFullSpectrum / (1.42f * of_channel), 2e9f / (kFullSpectrum * of_filter));
}

}  // namespace

ExactScanner::ExactScanner(BankShape filters, const float* weights, const float* bias)
    : Scanner(filters),
      bias_(round_up(shape.count, kFilterBlock)),
      usual_(plan_convolution(shape)),
      short_plan_(plan_convolution(shape, Precision::kInt16).plan),
      weight_scale_(choose_weight_scale(shape, weights)) {
  const std::size_t size = shape.count * filter_size();
  std::copy_n(weights, size, weights_.reserve(size));
  if (bias) std::copy_n(bias, shape.count, bias_.begin());
}

float ExactScanner::filter(int index, float* out) const {
  std::copy_n(weights(index), filter_size(), out);
  return bias_[index];
}

float ExactScanner::feature_rounding() const {
  if (short_plan_.method != Method::kFourierByFilter) return 0;
  return kComplexRounding * float(short_plan_.tile.rows) / kFullSpectrum;
}

float ExactScanner::weight_rounding() const {
  if (short_plan_.method != Method::kFourierByFilter) return 0;
  return kComplexRounding * kUsualFeature * std::sqrt(float(shape.channels)) / weight_scale_;
}

Rounding ExactScanner::rounding(const Arithmetic&, int index) const {
  const float* w = weights(index);
  const double energy = std::inner_product(w, w + filter_size(), w, 0.0);
  return {energy * std::pow(feature_rounding(), 2) + std::pow(weight_rounding(), 2), energy};
}

std::unique_ptr<Convolver> ExactScanner::make_convolver(const ConvolutionPlan& plan,
                                                        bool shorts) const {
  ensure(!plan.grain(shape).empty(), "a tile must hold the filters");
  const FilterView filters{shape, weights_.data(), bias_.data()};
  if (plan.method == Method::kDirect) return direct_convolver(filters);
  if (plan.method == Method::kFourierByCell) return by_cell_convolver(filters, plan.tile);
  return by_filter_convolver(filters, plan.tile.rows, shorts ? weight_scale_ : 0);
}

// Maps of many sizes bring many plans. Scans under way hold on to their own.
void ExactScanner::forget_oldest() const {
  double bytes = 0;
  int count = 0;
  prepared_.remove_if([&](const Prepared& entry) {
    bytes += entry.convolver->kept_bytes();
    return ++count > 2 && bytes > kSparePackedBytes;
  });
}

std::shared_ptr<const Convolver> ExactScanner::convolver(
    const Arithmetic& arithmetic, const std::optional<ConvolutionPlan>& given) const {
  const ConvolutionPlan plan = given.value_or(usual_plan(arithmetic.precision()));
  // Rounding is known for one plan only.
  const bool shorts = arithmetic.precision() == Precision::kInt16 && plan == short_plan_ &&
                      plan.method == Method::kFourierByFilter && kernels().short_spectra.multiply;
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(prepared_.begin(), prepared_.end(), [&](const Prepared& entry) {
    return entry.plan == plan && entry.kernels == &kernels() && entry.shorts == shorts;
  });
  if (found != prepared_.end()) {
    prepared_.splice(prepared_.begin(), prepared_, found);
  } else {
    std::unique_ptr<Convolver> made = make_convolver(plan, shorts);
    made->keep_packed(kMaxPackedBytes);
    prepared_.push_front({plan, &kernels(), shorts, std::move(made)});
    forget_oldest();
  }
  return prepared_.front().convolver;
}

void ExactScanner::scan(const Scan& scan, const Sink& sink) const {
  convolver(scan.arithmetic, scan.plan)->scan(scan, sink);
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
