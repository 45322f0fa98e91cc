// Inputs and comparisons that the tests share.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <type_traits>
#include <vector>

#include "kernels/kernels.hpp"

namespace sparselets::test {

using detail::kernels;
using detail::Short;
using Doubles = std::vector<double>;

// Sizes below, at and above one block, and past several.
inline std::vector<int> sizes_around(int block) {
  return {1, block - 1, block, block + 1, 2 * block, 3 * block + 2};
}

// Seeded and the same on every platform, which the standard's distributions are not.
class Random {
 public:
  explicit Random(unsigned seed = 1) : engine_(seed) {}

  template <class T>
  T between(double low, double high) {
    const double share = engine_() / 4294967296.0;
    if constexpr (std::is_integral_v<T>) return T(std::floor(low + share * (high - low + 1)));
    return T(low + share * (high - low));
  }

 private:
  std::mt19937 engine_;
};

// An array on a cache line, with the slack that kernels may touch on either side. The slack is
// filled like the rest, so a kernel that lets it into a result is caught.
template <class T>
class Padded {
 public:
  Padded(int size, T value) : values_(size + 2 * kMargin + kLine / sizeof(T), value) {}
  Padded(int size, Random& random, double low, double high) : Padded(size, T{}) {
    for (T& value : values_) value = random.between<T>(low, high);
  }

  // A copy could start elsewhere in its cache line.
  Padded(Padded&&) = default;
  Padded& operator=(Padded&&) = default;

  T* data() { return values_.data() + start(); }
  const T* data() const { return values_.data() + start(); }
  T& operator[](int i) { return data()[i]; }
  T operator[](int i) const { return data()[i]; }
  Doubles first(int count) const { return {data(), data() + count}; }

 private:
  static constexpr int kMargin = detail::kSlack * sizeof(float) / sizeof(T);
  static constexpr int kLine = 64;

  int start() const {
    return kMargin + -reinterpret_cast<std::uintptr_t>(values_.data()) % kLine / sizeof(T);
  }

  std::vector<T> values_;
};

// Reports the first value that is off, or not a number.
template <class T, class Expected>
void check_close(const T* values, const Expected& expected, double tolerance = 0) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double value = values[i];
    if (value == expected[i] || std::abs(value - expected[i]) <= tolerance) continue;
    FAIL("element " << i << " is " << value << ", expected " << expected[i]);
  }
  CHECK(expected.size() > 0);
}

}  // namespace sparselets::test
