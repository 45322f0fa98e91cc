#pragma once

#include <map>
#include <mutex>

#include "banks/cost.hpp"
#include "banks/scanner.hpp"
#include "support/buffer.hpp"

namespace sparselets::detail {

// Correlates every filter, through small Fourier tiles or directly, whichever its shape favours.
class ExactScanner final : public Scanner {
 public:
  ExactScanner(BankShape shape, const float* weights, const float* bias);

  void prepare(const Arithmetic& arithmetic) const override { panels(in_shorts(arithmetic)); }
  double cost(Precision) const override { return plan_convolution(shape).cost; }
  Rounding rounding(const Arithmetic& arithmetic, int index) const override;
  float response_unit(const Arithmetic&) const override { return 0; }
  Arithmetic fastest_arithmetic(const std::vector<float>&) const override { return {}; }
  Rect grain() const override;
  bool divisible() const override { return true; }
  void scan(const Scan& scan, const Sink& sink) const override;
  void pool(const Scan& scan, const std::vector<PoolCell>& cells, float* best) const override;
  float filter(int index, float* weights) const override;

  // The two independent parts of a 16-bit scan's error: from the features, for a filter of unit
  // length, and from the weights.
  float feature_rounding() const;
  float weight_rounding() const;

 private:
  bool in_shorts(const Arithmetic& arithmetic) const {
    return arithmetic.precision() == Precision::kInt16 && tile_ && kernels().short_spectra.multiply;
  }
  float feature_scale() const;

  // The filters as the kernel set in use reads them.
  const float* panels(bool shorts) const;
  void pack_shorts(int first, int count, int width, float* out) const;
  void pack(int first, int count, int width, float* out) const;
  void scan_tiles(const Scan& scan, const Sink& sink) const;
  void scan_directly(const Scan& scan, const Sink& sink) const;
  int frequencies() const { return tile_ == 16 ? kFrequencies<16> : kFrequencies<32>; }
  std::ptrdiff_t packed_size() const;

  std::vector<float> weights_, bias_;
  int tile_;            // side of a Fourier tile; 0 for direct correlation
  float weight_scale_;  // from the filters' spectra to Shorts
  mutable std::mutex mutex_;
  mutable std::map<std::pair<int, bool>, Buffer<>> panels_;  // by lanes and number type
};

}  // namespace sparselets::detail
