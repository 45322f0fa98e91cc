#include "banks/scanner.hpp"

namespace sparselets::detail {

bool Scan::wants(int from, int to) const {
  if (!wanted) return true;
  return std::find(wanted->begin() + from, wanted->begin() + to, true) != wanted->begin() + to;
}

std::vector<std::ptrdiff_t> Scan::offsets() const {
  std::vector<std::ptrdiff_t> starts = {0};
  for (const Window& window : windows) starts.push_back(starts.back() + window.positions.area());
  return starts;
}

}  // namespace sparselets::detail
