#include "banks/proposals.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

constexpr int kSamplePlaces = 48, kSampleFilters = 24, kPlacesPerFilter = 12;
constexpr double kMaxDenseActivations = 1 << 28;
constexpr float kByteRounding = 0.004f;  // of a product, per unit of its factors' lengths

// Steps of the golden ratio spread evenly and fall in with no period of the map. Flat patches tell
// nothing of normalised errors, so they are passed over while others may still turn up.
std::vector<MapPlace> sample_places(const ScanJob& whole, const BankInput& input) {
  std::vector<MapPlace> places;
  for (int i = 0; places.size() < kSamplePlaces; ++i) {
    const double share = std::fmod(0.5 + i * 0.6180339887498949, 1.0);
    const MapPlace place = whole.place(std::ptrdiff_t(share * double(whole.positions())));
    const bool flat = input.normalized() && *input.scales(place) == 0;
    if (!flat || i > 100 * kSamplePlaces) places.push_back(place);
  }
  return places;
}

}  // namespace

double cost_of_proposing(const BankFilters& filters, const ScanJobs& jobs) {
  const BankShape& atoms = filters.sparselets->atoms().shape;
  const int count = filters.exact->shape.count;
  const double dense = double(count) * atoms.count, positions = double(jobs.whole().positions());
  if (atoms.count > kMaxByteAtoms || dense > kMaxDenseActivations || positions == 0) {
    return std::numeric_limits<double>::infinity();
  }
  const int samples = kSamplePlaces * atoms.count + kSampleFilters * kPlacesPerFilter;
  const double once = 40 * dense + samples * rescoring_cost(atoms);
  return jobs.cost() + proposal_cost(count, atoms.count) + once / positions;
}

const std::vector<float>& FilterRescorer::scores(int filter, const std::vector<MapPlace>& places) {
  const BankShape& s = exact_.shape;
  patches_.clear();
  for (const MapPlace& place : places) patches_.push_back(input_.patch(place));
  scores_.resize(places.size());
  const int run = s.cols * s.channels;
  kernels().best.respond({exact_.weights(filter), run}, s.rows, run, patches_.data(),
                         int(places.size()), scores_.data());
  for (std::size_t i = 0; i < places.size(); ++i) {
    scores_[i] += exact_.bias(filter);
    if (input_.normalized()) scores_[i] *= *input_.scales(places[i]);
  }
  return scores_;
}

BankProposals::BankProposals(const BankFilters& filters, const BankInput& input,
                             const ScanJob& whole, float optimism)
    : filters_(filters), input_(input), atoms_(filters.sparselets->atoms().shape.count) {
  const Approximation& approximation = filters.approximation();
  const std::vector<MapPlace> places = sample_places(whole, input);
  const Sample sample = sample_atoms(places);
  balance(sample);

  const int count = filters.exact->shape.count, padded = approximation.padded_count;
  bytes_ = {padded, words_.reserve(std::size_t(padded / 2) * (ceil_div(atoms_, 2) + 1)),
            units_.reserve(padded), offsets_.reserve(padded)};
  kernels().byte_mix.activations_to_bytes(approximation.activations.data(), scaling(), bytes_);

  const float per_residual = error_per_residual(places, sample);
  const float per_unit = kByteRounding * 128 * typical_length(sample);
  for (int n = 0; n < count; ++n) {
    errors_.push_back(per_residual * approximation.residuals[n] + per_unit * bytes_.units[n]);
    bytes_.offsets[n] += filters.sparselets->bias(n) + optimism * errors_[n];
  }
  std::fill(bytes_.offsets + count, bytes_.offsets + padded, std::numeric_limits<float>::lowest());
}

BankProposals::Sample BankProposals::sample_atoms(const std::vector<MapPlace>& places) const {
  Sample sample(atoms_);
  parallel_for(atoms_, [&](std::size_t k) {
    sample[k] = FilterRescorer(filters_.sparselets->atoms(), input_).scores(int(k), places);
  });
  return sample;
}

// Bytes serve best when an atom's responses and its activations are of one size.
void BankProposals::balance(const Sample& sample) {
  std::vector<double> spreads;
  for (const std::vector<float>& values : sample) {
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / kSamplePlaces;
    double energy = 0;
    for (const float value : values) energy += (value - mean) * (value - mean);
    atom_means_.push_back(float(mean));
    spreads.push_back(std::sqrt(energy / kSamplePlaces));
  }
  const double largest = *std::max_element(spreads.begin(), spreads.end());
  const std::vector<float>& weights = filters_.approximation().atom_weights;
  for (int k = 0; k < atoms_; ++k) {
    const double spread = largest > 1e-20 ? std::max(spreads[k], 1e-4 * largest) : 1;
    gains_.push_back(float(std::sqrt(weights[k] / spread)));
    inverse_gains_.push_back(1 / gains_[k]);
  }
}

float BankProposals::error_per_residual(const std::vector<MapPlace>& places,
                                        const Sample& sample) const {
  const SparseScanner& sparselets = *filters_.sparselets;
  const std::vector<float>& residuals = filters_.approximation().residuals;
  FilterRescorer rescorer(*filters_.exact, input_);
  std::vector<double> energies(kSamplePlaces);
  for (int i = 0; i < kSampleFilters; ++i) {
    const int n = int(std::int64_t{i} * sparselets.shape.count / kSampleFilters);
    const int first = i * kPlacesPerFilter % kSamplePlaces;
    if (residuals[n] == 0) continue;
    const auto from = places.begin() + first;
    std::vector<float> errors = rescorer.scores(n, {from, from + kPlacesPerFilter});
    sparselets.each_activation(n, [&](int atom, float value) {
      for (int p = 0; p < kPlacesPerFilter; ++p) errors[p] -= value * sample[atom][first + p];
    });
    for (int p = 0; p < kPlacesPerFilter; ++p) {
      energies[first + p] += std::pow((errors[p] - sparselets.bias(n)) / residuals[n], 2);
    }
  }
  // Best matches lie in the busier parts of a map, where errors are larger.
  std::sort(energies.begin(), energies.end());
  const double busier = std::accumulate(energies.begin() + kSamplePlaces / 2, energies.end(), 0.0);
  return float(std::sqrt(2 * busier / (kSampleFilters * kPlacesPerFilter)));
}

// Of a position's balanced atom responses.
float BankProposals::typical_length(const Sample& sample) const {
  double energy = 0;
  for (int k = 0; k < atoms_; ++k) {
    for (const float value : sample[k]) energy += std::pow((value - atom_means_[k]) * gains_[k], 2);
  }
  return float(std::sqrt(energy / kSamplePlaces));
}

AtomScaling BankProposals::scaling() const {
  return {atoms_, atom_means_.data(), gains_.data(), inverse_gains_.data()};
}

void BankProposals::scan(const ScanJob& job,
                         const std::function<void(const ProposalRows&)>& sink) const {
  const ByteMixKernels& k = kernels().byte_mix;
  thread_local Buffer<std::uint32_t> word_memory;
  thread_local Buffer<> row_memory;
  const std::ptrdiff_t stride = plane_stride(bytes_.count);
  std::uint32_t* words = word_memory.reserve(ceil_div(atoms_, 2) * kBytePositions);
  float* rows = row_memory.reserve(kBytePositions * stride);
  const float* strips = filters_.sparselets->atom_strips(job.scan);
  const float* scales = job.scales(input_);
  for (std::ptrdiff_t at = 0; at < job.positions(); at += kBytePositions) {
    if (at % (16 * kBytePositions) == 0 || bytes_.count > 4096) checkpoint();
    float units[kBytePositions];
    k.responses_to_bytes(strips + at * atoms_, scaling(), scales ? scales + at : nullptr, words,
                         units);
    k.mix(bytes_, atoms_, words, units, rows, stride);
    sink({rows, stride, at, int(std::min<std::ptrdiff_t>(kBytePositions, job.positions() - at))});
  }
}

}  // namespace sparselets::detail
