#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace sparselets::detail {

// Runs tasks 0 .. count-1, handing them out in order. The first exception stops the rest and is
// thrown to the caller. A nested call runs on its own thread.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& task,
                  int max_threads = 1 << 20);

// Long tasks call this now and then. It throws if the work is to stop.
void checkpoint();

// Shares items out among jobs of near-equal cost: about `capacity` each, and a number of them that
// keeps every thread busy.
std::vector<std::vector<std::size_t>> share_out(const std::vector<double>& costs, double capacity);

}  // namespace sparselets::detail
