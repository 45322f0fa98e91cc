// The limits of a container, read from a made-up /proc and /sys.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "support.hpp"
#include "support/process.hpp"

namespace sparselets::test {
namespace {

namespace fs = std::filesystem;

struct System {
  ~System() { fs::remove_all(root); }

  void write(const std::string& path, const std::string& text) const {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << "\n";
  }

  const fs::path root = fs::temp_directory_path() / ("sparselets-" + std::to_string(getpid()));
};

TEST_CASE("the tightest cgroup of version 2 holds") {
  const System system;
  system.write("proc/self/cgroup", "0::/jobs/mine");
  system.write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000");
  system.write("sys/fs/cgroup/jobs/mine/memory.max", "max");
  CHECK(detail::cpu_quota(system.root) > 1000);
  CHECK(detail::memory_limit(system.root) > 1e8);
  system.write("sys/fs/cgroup/jobs/cpu.max", "350000 100000");
  system.write("sys/fs/cgroup/jobs/memory.max", "5000000");
  CHECK(detail::cpu_quota(system.root) == 3);
  CHECK(detail::memory_limit(system.root) == 5e6);
}

TEST_CASE("cgroups of version 1 are found by their controllers") {
  const System system;
  system.write("proc/self/cgroup", "5:memory:/one\n4:cpu,cpuacct:/other\n3:cpuset:/one");
  system.write("sys/fs/cgroup/cpu/one/cpu.cfs_quota_us", "100000");
  system.write("sys/fs/cgroup/cpu/one/cpu.cfs_period_us", "100000");
  system.write("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "200000");
  system.write("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000");
  system.write("sys/fs/cgroup/memory/one/memory.limit_in_bytes", "7000000");
  CHECK(detail::cpu_quota(system.root) == 2);
  CHECK(detail::memory_limit(system.root) == 7e6);
}

}  // namespace
}  // namespace sparselets::test
