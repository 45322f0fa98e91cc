// The number type of a scan, and what a bank must know of the features to use a short one.
#pragma once

#include <algorithm>
#include <vector>

#include "support/check.hpp"

namespace sparselets::detail {

enum class Precision { kFloat32, kInt16 };

class Arithmetic {
 public:
  // Floats, for any features.
  Arithmetic() = default;

  // Up to twice as fast. Each channel must lie between 0 and its ceiling, or sums wrap round.
  static Arithmetic int16(std::vector<float> ceilings) {
    const auto fits = [](float ceiling) { return ceiling > 0 && ceiling <= 1; };
    ensure(!ceilings.empty() && ceilings.size() % 2 == 0, "16 bits take channels in pairs");
    ensure(std::all_of(ceilings.begin(), ceilings.end(), fits), "16 bits take features up to 1");
    Arithmetic arithmetic;
    arithmetic.ceilings_ = std::move(ceilings);
    return arithmetic;
  }

  Precision precision() const {
    return ceilings_.empty() ? Precision::kFloat32 : Precision::kInt16;
  }
  const std::vector<float>& ceilings() const { return ceilings_; }

 private:
  std::vector<float> ceilings_;
};

// What 16 bits do to a filter, or to a sum of filters. One that is far smaller than its bias, its
// atoms' shares or the bank's other filters loses its precision.
struct Rounding {
  static constexpr double kNegligible = 1e-4;  // as a share of the energy

  double variance = 0;  // of the error in a response
  double energy = 0;    // the sum of the squared weights; responses spread by a tenth of its root
  float unit = 0;       // the response that a filter's Short of 1 stands for; 0 if it gives floats

  bool negligible() const { return energy == 0 || variance <= kNegligible * energy; }
};

}  // namespace sparselets::detail
