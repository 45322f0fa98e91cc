#include "detection/model/filters.hpp"

#include <cmath>
#include <numeric>

#include "support/check.hpp"

namespace sparselets::detail {
namespace {

float response_to_padding(const float* cell, const CellSpec& spec) {
  return std::inner_product(spec.padding.begin(), spec.padding.end(), cell, 0.0f);
}

// Fills in what follows from a filter's weights.
void summarise(const BankShape& shape, const CellSpec& spec, float* sums, PreparedFilter& f) {
  f.padding_sums = sums;
  f.sums_stride = shape.cols + 1;
  const float* cell = f.weights;
  for (int y = 0; y < shape.rows; ++y) {
    float* row_sums = sums + (y + 1) * f.sums_stride + 1;
    float row = 0;
    for (int x = 0; x < shape.cols; ++x, cell += shape.channels) {
      row += response_to_padding(cell, spec);
      row_sums[x] = row_sums[x - f.sums_stride] + row;
      float span = 0;
      for (int c = 0; c < shape.channels; ++c)
        span += cell[c] ? std::abs(cell[c]) * spec.spans[c] : 0;
      if (span == 0) continue;
      f.span += span;
      f.support_rows = y + 1;
      f.support_cols = std::max(f.support_cols, x + 1);
    }
  }
}

}  // namespace

DetectorBank::DetectorBank(Role use, FeaturesPtr kind, Bank bank,
                           const Approximation& approximation)
    : role(use),
      features(std::move(kind)),
      proposes(approximation.original),
      atoms(approximation.atoms),
      bank_(std::move(bank)) {
  const std::optional<Bank>& original = approximation.original;
  const std::vector<float>& errors = approximation.errors;
  const CellSpec& spec = features->cell;
  const BankShape s = bank_.shape();
  const std::ptrdiff_t size = scanner().filter_size();
  require(s.channels == spec.channels(), "filters for these features have ", spec.channels(),
          " channels, got ", s.channels);
  require(4.0 * s.count * double(size) <= double(kMaxModelBytes), "the model's filters pass ",
          kMaxModelBytes >> 30, " GiB");
  if (original) {
    const BankShape o = original->shape();
    require(o.count == s.count && o.rows == s.rows && o.cols == s.cols && o.channels == s.channels,
            "the original filters differ in shape from the compressed ones");
  }
  require(!(original && atoms), "a bank has both original filters and nested atoms");
  require(!atoms || spec.fits_bytes, "nested atoms need HOG features");
  require(errors.size() == std::size_t(original || atoms ? s.count : 0),
          "the filters and their errors differ in shape");
  require_finite(errors.data(), errors.size(), "the filters' errors");

  const std::ptrdiff_t sums_size = (s.rows + 1) * (s.cols + 1);
  float* weights = weights_.reserve(s.count * size);
  float* sums = padding_sums_.reserve(s.count * sums_size);
  for (int i = 0; i < s.count; ++i, weights += size, sums += sums_size) {
    PreparedFilter& f = filters_.emplace_back();
    f.weights = weights;
    f.row_stride = s.cols * s.channels;
    f.bias = scanner().filter(i, weights);
    f.on_padding = f.bias;
    for (std::ptrdiff_t at = 0; at < size; at += s.channels) {
      f.on_padding += response_to_padding(weights + at, spec);
    }
    if (original) f.bias = original->scanner().filter(i, weights);
    summarise(s, spec, sums, f);
    if (errors.empty()) continue;
    f.error = std::abs(errors[i]);
    if (spec.fits_bytes && (role == Role::kPart || atoms)) {
      f.bytes = ByteFilter(weights, f.row_stride, std::max(f.support_rows, 1),
                           std::max(f.support_cols, 1), spec);
    }
    if (atoms)
      f.blocks = atoms->encode(weights, f.row_stride, f.support_rows, f.support_cols, spec);
  }
}

}  // namespace sparselets::detail
