// A dictionary whose first k atoms are the best k, for every k, so that one model can do as little
// or as much work as a threshold needs. It runs in bytes: cells are projected to fewer channels,
// these are correlated with the atoms, and each filter mixes the atoms' responses.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "features/kind.hpp"
#include "kernels/kernels.hpp"
#include "sparselets/arrays.hpp"

namespace sparselets::detail {

inline constexpr int kMaxAtoms = 4096;

// Channels and atoms' responses have a deviation of 1 about 0. In bytes it is this, about 128.
inline constexpr float kChannelDeviation = 24, kAtomDeviation = 20;

// The weights of a ByteProduct.
class ByteMatrix {
 public:
  // With `odd_pairs`, each row has a twin, whose weights on that many last pairs are negated.
  explicit ByteMatrix(int inputs, int odd_pairs = 0) : inputs_(inputs), odd_pairs_(odd_pairs) {}

  // Appends the row 128 + offset + the sum of gain * weights[i] * (input i - 128).
  void add_row(const float* weights, double gain, double offset);

  int rows() const { return rows_; }
  int pairs() const { return (inputs_ + 1) / 2; }
  int results_per_row() const { return odd_pairs_ ? 2 : 1; }

  // For `count` rows from `first`, a multiple of kByteRows. The caller adds inputs and outputs.
  ByteProduct product(int first, int count) const;

 private:
  int inputs_, odd_pairs_;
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

// Atoms that one product correlates.
struct AtomFamily {
  ByteMatrix correlation{0};  // its inputs are by row, column and channel
  std::vector<int> atoms;     // its rows, rising

  // Of even or odd atoms: by pair of channels, the bytes that change sign as a patch is folded.
  std::vector<Short> flips;

  int rows_among(int first_atoms) const {
    return int(std::lower_bound(atoms.begin(), atoms.end(), first_atoms) - atoms.begin());
  }
};

class NestedAtoms {
 public:
  NestedAtoms(const Arrays& arrays, const std::string& prefix);

  // Cuts a filter into blocks.
  std::vector<CodedBlock> encode(const float* weights, std::ptrdiff_t row_stride, int filter_rows,
                                 int filter_cols, const CellSpec& spec) const;

  int count = 0, rows = 0, cols = 0, channels = 0;
  std::vector<bool> odd_pairs;    // by pair of atoms: whether a mirror image negates both responses
  std::vector<float> projection;  // as project_cells takes it

  // One of all atoms; or the even and the odd, which take a patch folded to half its columns.
  std::vector<AtomFamily> families;
  std::vector<int> slots;  // by pair of atoms: the families' pairs take turns

  bool folded() const { return families.size() == 2; }
  int read_cols() const { return folded() ? (cols + 1) / 2 : cols; }

 private:
  void add_families(const float* atoms);
  std::vector<int> channel_signs(const float* atoms) const;
  void add_folded(const float* atom, const std::vector<int>& signs, AtomFamily& family) const;

  std::vector<float> mean_;         // of a patch
  std::vector<float> covariances_;  // of each number in a patch with each atom's response
};

}  // namespace sparselets::detail
