// The hot loops, as a table of functions with one instance per instruction set.
#pragma once

#include <type_traits>

#include "bank_table.hpp"
#include "detection_table.hpp"
#include "image_table.hpp"
#include "matching_table.hpp"

namespace sparselets::detail {

struct Kernels : ImageKernels, BankKernels, DetectionKernels, MatchingKernels {
  const char* name;
  int lanes;  // floats in a vector
};

// The set in use.
const Kernels& kernels();

template <class T>
const MixKernels<T>& mix_kernels() {
  if constexpr (std::is_same_v<T, float>) {
    return kernels().float_mix;
  } else {
    return kernels().short_mix;
  }
}

template <class T>
const PlaneKernels<T>& plane_kernels() {
  if constexpr (std::is_same_v<T, float>) {
    return kernels().floats;
  } else {
    return kernels().shorts;
  }
}

}  // namespace sparselets::detail
