#pragma once

#include <map>
#include <memory>

#include "banks/exact.hpp"

namespace sparselets::detail {

// Correlates the atoms and mixes their responses.
class SparseScanner final : public Scanner {
 public:
  SparseScanner(BankShape atom_shape, const float* atoms, CsrView activations, const float* bias);

  Convolution plan(const std::vector<Rect>& responses) const override {
    return atoms_.plan(responses);
  }
  ConvolutionPlan usual_plan(Precision precision) const override {
    return atoms_.usual_plan(precision);
  }
  void prepare(const Arithmetic& arithmetic,
               const std::optional<ConvolutionPlan>& plan) const override;
  double cost(Precision precision) const override;
  Rounding rounding(const Arithmetic& arithmetic, int index) const override {
    return quantised(arithmetic).roundings[index];
  }
  Arithmetic fastest_arithmetic(const std::vector<float>& ceilings) const override;
  bool divisible() const override { return false; }
  void scan(const Scan& scan, const Sink& sink) const override;
  void pool(const Scan& scan, const std::vector<PoolCell>& cells, float* best) const override;
  float filter(int index, float* weights) const override;

  const ExactScanner& atoms() const { return atoms_; }
  float bias(int index) const { return weights_.bias[index]; }

  // Calls visit(atom, value) for each of a filter's activations.
  template <class Visit>
  void each_activation(int index, Visit visit) const {
    for (std::int32_t i = weights_.row_starts[index]; i < weights_.row_starts[index + 1]; ++i) {
      visit(atom_of(weights_.activations[i]), weights_.activations[i].value[0]);
    }
  }

  // The atoms' responses as [strip][atom][position], until this thread's next scan.
  const float* atom_strips(const Scan& scan) const;

 private:
  static int atom_of(const Activation<float>& a) { return int(a.offset / kStripBytes); }

  // The activations and biases in one number type.
  template <class T>
  struct Weights {
    std::vector<std::int32_t> row_starts = {0};
    std::vector<Activation<T>> activations;
    std::vector<T> bias;
    std::vector<float> scales;  // from each atom's responses to that type
    std::vector<float> units;   // by filter: from that type to its responses
  };

  struct Quantised : Weights<Short> {
    std::vector<Rounding> roundings;
    bool precise = true;  // whether every rounding is negligible
  };

  // Positions copied from a plane of atom responses to the strips.
  struct Run {
    std::ptrdiff_t from, to, count;
    std::ptrdiff_t repeats;  // of the last one after it, to fill a strip
  };

  const Quantised& quantised(const Arithmetic& arithmetic) const;
  std::unique_ptr<Quantised> quantise(const std::vector<float>& ceilings) const;
  void quantise_filter(int index, float least_unit, double energy, Quantised& out) const;

  template <class T>
  const T* strips(const Weights<T>& weights, const Scan& scan, const std::vector<Run>& runs) const;
  template <class T>
  const T* whole_strips(const Weights<T>& weights, const Scan& scan) const;
  template <class T>
  Mix<T> mix(const Weights<T>& weights, const T* strips, std::ptrdiff_t count, int first,
             int last) const;
  template <class T>
  void scan_with(const Weights<T>& weights, const Scan& scan,
                 const std::function<void(const PlanesOf<T>&)>& sink) const;
  template <class T>
  void pool_with(const Weights<T>& weights, const Scan& scan, const std::vector<PoolCell>& cells,
                 float* best) const;

  ExactScanner atoms_;
  Weights<float> weights_;
  mutable std::mutex mutex_;
  mutable std::map<std::vector<float>, std::unique_ptr<Quantised>> quantised_;  // by ceilings
};

}  // namespace sparselets::detail
