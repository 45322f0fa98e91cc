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

 private:
  // Positions copied from a plane of atom responses to the strips.
  struct Run {
    std::ptrdiff_t from, to, count;
    std::ptrdiff_t repeats;  // of the last one after it, to fill a strip
  };

  const float* strips(const Scan& scan, const std::vector<Run>& runs) const;
  Mix mix(const float* strips, std::ptrdiff_t count, int first, int last) const;

  ExactScanner atoms_;
  std::vector<std::int32_t> row_starts_;
  std::vector<Activation> activations_;
  std::vector<float> bias_;
};

}  // namespace sparselets::detail
