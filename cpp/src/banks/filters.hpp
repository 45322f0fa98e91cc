// What a Bank holds: exact filters, sparselets, or both.
#pragma once

#include <memory>
#include <mutex>

#include "banks/exact.hpp"
#include "banks/sparse.hpp"

namespace sparselets::detail {

// What proposals need to know of sparselets and their originals.
struct Approximation {
  int padded_count;                 // of filters, in whole groups
  Buffer<> activations;             // dense, as [group][atom][filter]
  std::vector<float> atom_weights;  // the typical size of each atom's activations
  std::vector<float> residuals;     // the length of each filter's error
};

class BankFilters {
 public:
  BankFilters(std::shared_ptr<const ExactScanner> originals,
              std::shared_ptr<const SparseScanner> mixes, bool exactly)
      : exact(std::move(originals)), sparselets(std::move(mixes)), scans_exactly(exactly) {
    ensure(scans_exactly ? bool(exact) : bool(sparselets), "a bank needs a scanner");
  }

  // The one that gives whole responses.
  const Scanner& scanner() const {
    return scans_exactly ? static_cast<const Scanner&>(*exact) : *sparselets;
  }

  bool rescores() const { return exact && sparselets; }

  // These are made on first use. Normalised filters have zero mean in each channel, unit length
  // and no bias; one that is flat becomes zero.
  const BankFilters& normalized() const;
  const Approximation& approximation() const;

  const std::shared_ptr<const ExactScanner> exact;
  const std::shared_ptr<const SparseScanner> sparselets;
  const bool scans_exactly;

 private:
  mutable std::mutex mutex_;
  mutable std::unique_ptr<const BankFilters> normalized_;
  mutable std::unique_ptr<const Approximation> approximation_;
};

}  // namespace sparselets::detail
