// A detector's banks, with what it needs of each filter. Detectors that differ only in their
// grammars share them.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "banks/scanner.hpp"
#include "detection/model/atoms.hpp"
#include "detection/model/byte_filter.hpp"
#include "features/kind.hpp"
#include "support/buffer.hpp"

namespace sparselets::detail {

// The numbers are those of saved models.
enum class Role {
  kRoot = 0,
  kPart = 1,
  kRegressor = 2,  // refines a detection's box, and is never scanned
};

struct PreparedFilter {
  // The original's where the bank has one, to place and to rescore.
  const float* weights = nullptr;
  std::ptrdiff_t row_stride = 0;
  float bias = 0;
  int support_rows = 0, support_cols = 0;  // beyond which the weights are zero

  // At [i * sums_stride + j], the response to padding of the cells above i and left of j.
  const float* padding_sums = nullptr;
  int sums_stride = 0;

  float on_padding = 0;            // the scanned bank's response to nothing but padding
  float span = 0;                  // no two responses differ by more
  float error = 0;                 // standard deviation of what sparselets or all nested atoms miss
  ByteFilter bytes;                // of a filter that is screened
  std::vector<CodedBlock> blocks;  // if the bank has nested atoms
};

class DetectorBank {
 public:
  // What compression adds to a bank, if anything: one of the first two, and each filter's error.
  struct Approximation {
    std::optional<Bank> original;              // the filters that the bank only proposes for
    std::shared_ptr<const NestedAtoms> atoms;  // that estimate the bank's own responses
    std::vector<float> errors;
  };

  DetectorBank(Role use, FeaturesPtr kind, Bank bank, const Approximation& approximation);

  const Scanner& scanner() const { return bank_.scanner(); }
  const PreparedFilter& filter(int index) const { return filters_[index]; }

  const Role role;
  const FeaturesPtr features;
  const bool proposes;
  const std::shared_ptr<const NestedAtoms> atoms;

 private:
  Bank bank_;
  std::vector<PreparedFilter> filters_;
  Buffer<> weights_, padding_sums_;
};

using DetectorBanks = std::vector<std::shared_ptr<const DetectorBank>>;

}  // namespace sparselets::detail
