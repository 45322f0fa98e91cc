#include "support/process.hpp"

#include <omp.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <vector>

#ifdef __linux__
#include <sched.h>
#include <unistd.h>
#endif

namespace sparselets::detail {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// Each reads one cgroup, of version 2 or 1.
using Limit = double (*)(const std::string& folder);

double processors_in(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kUnlimited;
}

double bytes_in(const std::string& folder) {
  double bytes = 0;
  if (!(std::ifstream(folder + "/memory.max") >> bytes)) {
    std::ifstream(folder + "/memory.limit_in_bytes") >> bytes;
  }
  return bytes > 0 ? bytes : kUnlimited;
}

// From this process's group up to the mount, which in a container is its own group.
double tightest(Limit limit, const std::string& controller, const std::string& root) {
  const std::string unified = root + "/sys/fs/cgroup";
  const std::string legacy = unified + "/" + controller;
  double least = std::min(limit(unified), limit(legacy));
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, group)) {
    const bool named = ("," + controllers + ",").find("," + controller + ",") != std::string::npos;
    if (!named && !controllers.empty()) continue;
    for (; group.find('/') != std::string::npos; group.erase(group.rfind('/'))) {
      least = std::min(least, limit((named ? legacy : unified) + group));
    }
  }
  return least;
}

}  // namespace

int cpu_quota(const std::string& root) {
  return int(std::clamp(tightest(processors_in, "cpu", root), 1.0, double(1 << 20)));
}

double memory_limit(const std::string& root) {
#ifdef __linux__
  const double machine = double(sysconf(_SC_PHYS_PAGES)) * double(sysconf(_SC_PAGESIZE));
#else
  const double machine = 8e9;
#endif
  return std::min(machine, tightest(bytes_in, "memory", root));
}

#ifdef __linux__
void use_all_openmp_places() {
  if (omp_get_proc_bind() == omp_proc_bind_false) return;
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> processors(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, processors.data());
    for (const int processor : processors) CPU_SET(processor, &allowed);
  }
  if (CPU_COUNT(&allowed) > 0) sched_setaffinity(0, sizeof allowed, &allowed);
}
#else
void use_all_openmp_places() {}
#endif

}  // namespace sparselets::detail
