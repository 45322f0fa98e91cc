// Orthogonal matching pursuit, for training.
#pragma once

#include <cstdint>

namespace sparselets {

// Codes `count` signals with at most `nonzeros` of `atoms` atoms each. It takes inner products
// only: gram is (atoms, atoms) and products is (count, atoms). Atoms need not have unit length.
// Writes (count, nonzeros) atom numbers and values; a place that is not needed has the value 0.
void pursue(const double* gram, const double* products, int atoms, int count, int nonzeros,
            std::int32_t* indices, double* values);

}  // namespace sparselets
