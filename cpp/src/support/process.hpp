// What the operating system allows this process. Only Linux is asked.
#pragma once

#include <string>

namespace sparselets::detail {

// Whole processors under the tightest quota of this process's cgroup and those above it; a huge
// number if there is none. `root` is put before /proc and /sys.
int cpu_quota(const std::string& root = "");

// In bytes: the machine's memory or, if less, the tightest cgroup's limit. 8 GB where unknown.
double memory_limit(const std::string& root = "");

// Lets this thread run on any of OpenMP's places. Under OMP_PROC_BIND the first thread is bound to
// one place, and every thread that it starts inherits that.
void use_all_openmp_places();

}  // namespace sparselets::detail
