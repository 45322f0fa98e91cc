#pragma once

#include <list>
#include <mutex>

#include "banks/convolver.hpp"
#include "banks/cost.hpp"
#include "banks/scanner.hpp"

namespace sparselets::detail {

// Correlates every filter, by the scan's plan or else by the one that suits a pyramid.
class ExactScanner final : public Scanner {
 public:
  ExactScanner(BankShape filters, const float* weights, const float* bias);

  Convolution plan(const std::vector<Rect>& responses) const override {
    return plan_convolution(shape, responses);
  }
  ConvolutionPlan usual_plan(Precision precision) const override {
    return precision == Precision::kInt16 ? short_plan_ : usual_.plan;
  }
  void prepare(const Arithmetic& arithmetic,
               const std::optional<ConvolutionPlan>& plan) const override {
    convolver(arithmetic, plan);
  }
  double cost(Precision) const override { return usual_.cost; }
  Rounding rounding(const Arithmetic& arithmetic, int index) const override;
  Arithmetic fastest_arithmetic(const std::vector<float>&) const override { return {}; }
  bool divisible() const override { return true; }
  void scan(const Scan& scan, const Sink& sink) const override;
  void pool(const Scan& scan, const std::vector<PoolCell>& cells, float* best) const override;
  float filter(int index, float* weights) const override;

  const float* weights(int index) const { return weights_.data() + index * filter_size(); }
  float bias(int index) const { return bias_[index]; }

  // The two independent parts of a 16-bit scan's error: from the features, for a filter of unit
  // length, and from the weights.
  float feature_rounding() const;
  float weight_rounding() const;

 private:
  struct Prepared {
    ConvolutionPlan plan;
    const Kernels* kernels;
    bool shorts;
    std::shared_ptr<const Convolver> convolver;
  };

  std::shared_ptr<const Convolver> convolver(const Arithmetic& arithmetic,
                                             const std::optional<ConvolutionPlan>& plan) const;
  std::unique_ptr<Convolver> make_convolver(const ConvolutionPlan& plan, bool shorts) const;
  void forget_oldest() const;

  Buffer<> weights_;
  std::vector<float> bias_;
  Convolution usual_;
  ConvolutionPlan short_plan_;
  float weight_scale_;  // from the filters' spectra to Shorts
  mutable std::mutex mutex_;
  mutable std::list<Prepared> prepared_;  // the latest first
};

}  // namespace sparselets::detail
