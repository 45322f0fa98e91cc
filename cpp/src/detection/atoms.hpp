// A dictionary whose first k atoms are the best k, for every k, so that one model can do as little
// or as much work as a threshold needs. It runs in bytes: cells are projected to fewer channels,
// these are correlated with the atoms, and each filter mixes the atoms' responses.
#pragma once

#include <string>
#include <vector>

#include "features/spec.hpp"
#include "kernels/kernels.hpp"
#include "sparselets/arrays.hpp"

namespace sparselets::detail {

inline constexpr int kMaxAtoms = 4096;

// Channels and atoms' responses have a deviation of 1 about 0. In bytes it is this, about 128.
inline constexpr float kChannelDeviation = 24, kAtomDeviation = 20;

// The weights of a ByteProduct.
class ByteMatrix {
 public:
  explicit ByteMatrix(int inputs) : inputs_(inputs) {}

  // Appends the row 128 + offset + the sum of gain * weights[i] * (input i - 128).
  void add_row(const float* weights, double gain, double offset);

  int rows() const { return rows_; }
  int pairs() const { return (inputs_ + 1) / 2; }

  // For `count` rows from `first`, a multiple of kByteRows. The caller adds inputs and outputs.
  ByteProduct product(int first, int count) const;

 private:
  int inputs_;
  int rows_ = 0;
  std::vector<std::int32_t> weights_;
  std::vector<ByteScale> scales_;
};

// A piece of a filter, of the atoms' size. Its response is about mean + activations . atoms'.
struct CodedBlock {
  int y = 0, x = 0;  // in the filter
  double mean = 0, on_padding = 0;
  std::vector<float> activations;

  // The variance of the response that the atoms from `first` on account for.
  double variance(int first = 0) const;
};

class NestedAtoms {
 public:
  NestedAtoms(const Arrays& arrays, const std::string& prefix);

  // Cuts a filter into blocks.
  std::vector<CodedBlock> encode(const float* weights, std::ptrdiff_t row_stride, int filter_rows,
                                 int filter_cols, const FeatureSpec& spec) const;

  int count = 0, rows = 0, cols = 0, channels = 0;
  std::vector<float> projection;  // as project_cells takes it
  ByteMatrix correlation{0};      // its inputs are by row, column and channel

 private:
  std::vector<float> mean_;         // of a patch
  std::vector<float> covariances_;  // of each number in a patch with each atom's response
};

}  // namespace sparselets::detail
