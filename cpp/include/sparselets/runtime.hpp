// Process-wide settings: threads, the kernel set and interruption.
#pragma once

#include <string>
#include <vector>

namespace sparselets {

// Overrides OMP_NUM_THREADS; 0 restores it. Results do not depend on the count.
void set_num_threads(int count);

// Makes this thread's calls run on it alone, for callers that give each of their threads an image.
void set_serial(bool serial);

// Threads that the next call will use, within the affinity mask and the container's CPU quota.
int num_threads();

// Kernel sets that this processor runs, the fastest last.
std::vector<std::string> kernel_sets();

// The set in use: the fastest, unless SPARSELETS_SIMD or use_kernel_set names another.
std::string kernel_set();

// Call this only while no other thread is inside the library.
void use_kernel_set(const std::string& name);

// During long work, the calling thread runs `check` several times a second. It may throw to stop.
void set_interrupt_check(void (*check)());

}  // namespace sparselets
