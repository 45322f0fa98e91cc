// What every table of kernels shares.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sparselets::detail {

using std::ptrdiff_t;

// Kernels work in whole vectors, so they may touch this many elements either side of a Buffer.
inline constexpr int kSlack = 256;

// 16-bit scans give responses within +-kShortRange. That leaves room to subtract two costs.
using Short = std::int16_t;
inline constexpr int kShortRange = 16000, kShortCost = 8000;
template <class T>
inline constexpr T kLowestOf = sizeof(T) == 4 ? -__builtin_huge_valf() : -kShortRange;

}  // namespace sparselets::detail
