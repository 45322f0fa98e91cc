// Rough responses of a rescoring bank: the atoms' exact ones, mixed in bytes.
#pragma once

#include <functional>
#include <vector>

#include "banks/filters.hpp"
#include "banks/jobs.hpp"

namespace sparselets::detail {

// The work at one position of proposing for these jobs, which are the sparselets'; infinite if the
// bank is too large for it.
double cost_of_proposing(const BankFilters& filters, const ScanJobs& jobs);

// Exact responses of one filter at chosen places.
class FilterRescorer {
 public:
  FilterRescorer(const ExactScanner& exact, const BankInput& input)
      : exact_(exact), input_(input) {}

  // The scores last until the next call.
  const std::vector<float>& scores(int filter, const std::vector<MapPlace>& places);

 private:
  const ExactScanner& exact_;
  const BankInput& input_;
  std::vector<PatchView> patches_;
  std::vector<float> scores_;
};

// Every filter's proposal at some consecutive positions of a job, a position to a row.
struct ProposalRows {
  const float* data;
  std::ptrdiff_t stride, first_position;
  int count;

  const float* row(int i) const { return data + i * stride; }
};

// Scales and errors are measured on a sample of the call's own positions, so they hold for images
// unlike those that the bank was compressed with.
class BankProposals {
 public:
  // Each proposal is raised by `optimism` times its filter's error.
  BankProposals(const BankFilters& filters, const BankInput& input, const ScanJob& whole,
                float optimism);

  // Rows are this long; past the filters they hold the lowest float.
  int padded_count() const { return bytes_.count; }

  float error(int filter) const { return errors_[filter]; }  // root mean square

  void scan(const ScanJob& job, const std::function<void(const ProposalRows&)>& sink) const;

 private:
  using Sample = std::vector<std::vector<float>>;  // atom responses, by atom and place

  Sample sample_atoms(const std::vector<MapPlace>& places) const;
  void balance(const Sample& sample);
  float error_per_residual(const std::vector<MapPlace>& places, const Sample& sample) const;
  float typical_length(const Sample& sample) const;
  AtomScaling scaling() const;

  const BankFilters& filters_;
  const BankInput& input_;
  const int atoms_;
  std::vector<float> atom_means_, gains_, inverse_gains_, errors_;
  Buffer<std::uint32_t> words_;
  Buffer<> units_, offsets_;
  ByteFilters bytes_;
};

}  // namespace sparselets::detail
