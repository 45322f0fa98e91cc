// The one model of a scan's work per position. It is fixed, so that the choices made with it repeat
// on every machine. The unit is one multiply-add of a vectorised dense product.
#pragma once

#include "banks/arithmetic.hpp"
#include "sparselets/bank.hpp"

namespace sparselets::detail {

// The cheapest way to correlate filters exactly.
struct Convolution {
  int tile = 0;  // side of a Fourier tile; 0 for direct correlation
  double cost = 0;
};

Convolution plan_convolution(const BankShape& shape);

// `nonzeros` is the mean number of activations a filter.
double sparselet_cost(const BankShape& shape, int atoms, double nonzeros, Precision precision);

// Of one activation.
double activation_cost(Precision precision);

}  // namespace sparselets::detail
