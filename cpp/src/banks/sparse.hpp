#pragma once

#include "banks/exact.hpp"

namespace sparselets::detail {

// Correlates the atoms and mixes their responses.
class SparseScanner final : public Scanner {
 public:
  SparseScanner(BankShape atom_shape, const float* atoms, CsrView activations, const float* bias);

  void prepare() const override { atoms_.prepare(); }
  Rect grain() const override { return atoms_.grain(); }
  bool divisible() const override { return false; }
  void scan(const Scan& scan, const Sink& sink) const override;
  void pool(const Scan& scan, const std::vector<PoolCell>& cells, float* best) const override;
  float filter(int index, float* weights) const override;

  // A scan in 16 bits, twice as fast and good to about 1/3000 of the responses' range, for features
  // whose channels lie between 0 and the ceilings that `narrow` was given.
  struct Narrow;
  std::shared_ptr<const Narrow> narrow(const float* ceilings) const;
  void scan(const Narrow& narrow, const Scan& scan,
            const std::function<void(const PlanesOf<Short>&)>& sink) const;

 private:
  // The activations and biases in one number type.
  template <class T>
  struct Weights {
    std::vector<Activation<T>> activations;
    std::vector<T> bias;
    std::vector<float> scales;  // from each atom's responses to that type
    float unit = 1;
  };

  // Positions copied from a plane of atom responses to the strips.
  struct Run {
    std::ptrdiff_t from, to, count;
    std::ptrdiff_t repeats;  // of the last one after it, to fill a strip
  };

  template <class T>
  const T* strips(const Weights<T>& weights, const Scan& scan, const std::vector<Run>& runs) const;
  template <class T>
  Mix<T> mix(const Weights<T>& weights, const T* strips, std::ptrdiff_t count, int first,
             int last) const;
  template <class T>
  void scan_with(const Weights<T>& weights, const Scan& scan,
                 const std::function<void(const PlanesOf<T>&)>& sink) const;

  ExactScanner atoms_;
  std::vector<std::int32_t> row_starts_;
  Weights<float> weights_;
};

}  // namespace sparselets::detail
