// The one model of a scan's work per position. It is fixed, so that the choices made with it repeat
// on every machine. The unit is one multiply-add of a vectorised dense product.
#pragma once

#include <vector>

#include "banks/arithmetic.hpp"
#include "banks/plan.hpp"

namespace sparselets::detail {

// The cheapest way to correlate filters exactly.
struct Convolution {
  ConvolutionPlan plan;
  double cost = 0;
};

// For maps whose responses have these sizes.
Convolution plan_convolution(const BankShape& shape, const std::vector<Rect>& responses,
                             Precision precision = Precision::kFloat32);

// For the pyramid of a photograph.
Convolution plan_convolution(const BankShape& shape, Precision precision = Precision::kFloat32);

// The positions that each of the square tiles gives, for those that hold the filters.
std::vector<Rect> square_grains(const BankShape& shape);

// `nonzeros` is the mean number of activations a filter.
double sparselet_cost(const BankShape& shape, int atoms, double nonzeros, Precision precision);

// Of one activation.
double activation_cost(Precision precision);

// Of mixing every filter's proposal in bytes, besides correlating the atoms.
double proposal_cost(int filters, int atoms);

// Of one filter's response at one chosen position.
double rescoring_cost(const BankShape& shape);

}  // namespace sparselets::detail
