// The threads that help a caller. OpenMP's are not used: they spin while they wait, its regions end
// only once every thread has turned up, and its settings for both hold for the whole process.
#pragma once

#include <functional>

namespace sparselets::detail {

// Asks `count` of this thread's workers to run `help`, and returns at once. A worker that the
// system keeps waiting runs it late, or skips it for a later request.
void call_workers(int count, const std::function<void()>& help);

}  // namespace sparselets::detail
