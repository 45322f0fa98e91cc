#pragma once

#include <cmath>
#include <cstddef>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace sparselets::detail {

// Below this, no product of a feature, an atom and an activation overflows.
inline constexpr double kMaxMagnitude = 1e10;

// Throws std::invalid_argument with the pieces of `message` unless the condition holds.
template <class... Pieces>
void require(bool condition, const Pieces&... message) {
  if (condition) return;
  std::ostringstream text;
  (text << ... << message);
  throw std::invalid_argument(text.str());
}

// Returns work(), and puts the file's name before any complaint about its contents.
template <class Work>
auto naming(const std::string& path, Work work) {
  try {
    return work();
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(path + ": " + error.what());
  }
}

// For the library's own contracts, which no input can break.
inline void ensure(bool condition, const char* contract) {
  if (!condition) throw std::logic_error(contract);
}

template <class T>
void require_finite(const T* values, std::ptrdiff_t count, std::string_view what) {
  int bad = 0;
  for (std::ptrdiff_t i = 0; i < count; ++i) bad |= !(std::abs(values[i]) <= T(kMaxMagnitude));
  require(!bad, what, " hold NaN, infinity or a value beyond ", kMaxMagnitude);
}

}  // namespace sparselets::detail
