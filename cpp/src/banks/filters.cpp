#include "banks/filters.hpp"

#include <Eigen/Core>

#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Takes each channel's mean from a filter, and returns the gain that then gives it unit length.
float centre(const BankShape& s, float* weights) {
  Eigen::Map<Rows> cells(weights, s.rows * s.cols, s.channels);
  const double before = cells.cast<double>().norm();
  const Eigen::RowVectorXd means = cells.cast<double>().colwise().mean();
  cells = (cells.cast<double>().rowwise() - means).cast<float>();
  const double after = cells.cast<double>().norm();
  return after > 1e-6 * before && after > 1e-30 ? float(1 / after) : 0;
}

// Centred copies of a scanner's filters, one to a row, and their gains.
Rows centred_filters(const ExactScanner& scanner, std::vector<float>& gains) {
  Rows rows =
      Eigen::Map<const Rows>(scanner.weights(0), scanner.shape.count, scanner.filter_size());
  gains.resize(rows.rows());
  parallel_for(rows.rows(), [&](std::size_t n) { gains[n] = centre(scanner.shape, &rows(n, 0)); });
  return rows;
}

std::vector<float> unit_gains(const SparseScanner& scanner) {
  std::vector<float> gains(scanner.shape.count);
  parallel_for(gains.size(), [&](std::size_t n) {
    std::vector<float> weights(scanner.filter_size());
    scanner.filter(int(n), weights.data());
    gains[n] = centre(scanner.shape, weights.data());
  });
  return gains;
}

std::shared_ptr<const SparseScanner> centred_sparselets(const SparseScanner& scanner,
                                                        const std::vector<float>& gains) {
  std::vector<std::int32_t> starts = {0}, columns;
  std::vector<float> values, unused;
  for (int n = 0; n < scanner.shape.count; ++n) {
    scanner.each_activation(n, [&](int atom, float value) {
      columns.push_back(atom);
      values.push_back(value * gains[n]);
    });
    starts.push_back(std::int32_t(columns.size()));
  }
  const Rows atoms = centred_filters(scanner.atoms(), unused);
  const CsrView activations{scanner.shape.count, starts.data(), columns.data(), values.data()};
  return std::make_shared<SparseScanner>(scanner.atoms().shape, atoms.data(), activations, nullptr);
}

// Sparselets were judged on plain responses, so whole normalised ones come from any originals.
std::unique_ptr<const BankFilters> normalize(const BankFilters& filters) {
  std::vector<float> gains;
  std::shared_ptr<const ExactScanner> exact;
  if (filters.exact) {
    Rows rows = centred_filters(*filters.exact, gains);
    for (Eigen::Index n = 0; n < rows.rows(); ++n) rows.row(n) *= gains[n];
    exact = std::make_shared<ExactScanner>(filters.exact->shape, rows.data(), nullptr);
  } else {
    gains = unit_gains(*filters.sparselets);
  }
  const auto sparselets =
      filters.sparselets ? centred_sparselets(*filters.sparselets, gains) : nullptr;
  return std::make_unique<BankFilters>(exact, sparselets, bool(exact));
}

std::unique_ptr<const Approximation> approximate(const ExactScanner& exact,
                                                 const SparseScanner& sparselets) {
  const int count = exact.shape.count, atoms = sparselets.atoms().shape.count;
  auto out = std::make_unique<Approximation>();
  out->padded_count = round_up(count, kByteGroup);
  out->residuals.resize(count);
  float* dense = out->activations.reserve(std::size_t(out->padded_count) * atoms);
  const Eigen::Map<const Rows> dictionary(sparselets.atoms().weights(0), atoms,
                                          exact.filter_size());
  Rows energies(out->padded_count / kByteGroup, atoms);
  parallel_for(energies.rows(), [&](std::size_t group) {
    const int first = int(group) * kByteGroup, size = std::min(kByteGroup, count - first);
    Eigen::Map<Eigen::MatrixXf> block(dense + std::ptrdiff_t{first} * atoms, kByteGroup, atoms);
    for (int n = 0; n < size; ++n) {
      sparselets.each_activation(first + n,
                                 [&](int atom, float value) { block(n, atom) += value; });
    }
    const Eigen::Map<const Rows> originals(exact.weights(first), size, exact.filter_size());
    const Rows errors = originals - block.topRows(size) * dictionary;
    energies.row(group).setZero();
    for (int n = 0; n < size; ++n) {
      out->residuals[first + n] = errors.row(n).norm() + 1e-5f * originals.row(n).norm();
      energies.row(group) += block.row(n).normalized().cwiseAbs2();
    }
  });
  for (int k = 0; k < atoms; ++k) {
    out->atom_weights.push_back(std::sqrt(energies.col(k).sum() / count) + 1e-12f);
  }
  return out;
}

}  // namespace

const BankFilters& BankFilters::normalized() const {
  const std::lock_guard lock(mutex_);
  if (!normalized_) normalized_ = normalize(*this);
  return *normalized_;
}

const Approximation& BankFilters::approximation() const {
  ensure(rescores(), "an approximation needs sparselets and originals");
  const std::lock_guard lock(mutex_);
  if (!approximation_) approximation_ = approximate(*exact, *sparselets);
  return *approximation_;
}

}  // namespace sparselets::detail
