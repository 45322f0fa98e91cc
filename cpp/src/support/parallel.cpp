#include "support/parallel.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <numeric>
#include <queue>
#include <thread>
#include <utility>

#include "sparselets/runtime.hpp"
#include "support/check.hpp"
#include "support/process.hpp"
#include "support/rect.hpp"
#include "support/workers.hpp"

namespace sparselets {
namespace detail {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

std::atomic<int> requested{0}, openmp_at_request{0};
std::atomic<void (*)()> interrupt_check{nullptr};

constexpr auto kCheckInterval = 50ms;

// One call of parallel_for. A worker may come to it after the call has returned, and then finds no
// task left.
struct Region {
  Region(std::size_t tasks, const std::function<void(std::size_t)>& run)
      : count(tasks), task(run) {}

  const std::size_t count;
  const std::function<void(std::size_t)>& task;
  std::atomic<std::size_t> next{0}, finished{0};
  std::mutex mutex;
  std::condition_variable all_finished;

  std::atomic<bool> failed{false};
  std::exception_ptr error;
  std::thread::id caller = std::this_thread::get_id();
  Clock::time_point checked = Clock::now();

  template <class Work>
  void guard(Work work) {
    try {
      work();
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

struct Stopped {};

thread_local Region* region = nullptr;
thread_local bool serial = false;

// This thread's OpenMP count before and after a request raised it; zeros if none did.
struct Raise {
  int from = 0;
  int to = 0;
};
thread_local Raise raised;

// After a failure the remaining tasks are skipped, but still counted.
void take_tasks(Region& shared) {
  region = &shared;
  for (std::size_t i; (i = shared.next++) < shared.count;) {
    if (!shared.failed) {
      shared.guard([&] {
        checkpoint();
        shared.task(i);
      });
    }
    if (++shared.finished < shared.count) continue;
    // A caller that has just seen tasks unfinished holds the mutex until it waits.
    std::unique_lock(shared.mutex).unlock();
    shared.all_finished.notify_one();
  }
  region = nullptr;
}

// Only the caller can see an interrupt, so it wakes to look for one while the others finish.
void await_tasks(Region& shared) {
  const auto done = [&] { return shared.finished == shared.count; };
  region = &shared;
  while (!done()) {
    shared.guard(checkpoint);
    std::unique_lock lock(shared.mutex);
    shared.all_finished.wait_for(lock, kCheckInterval, done);
  }
  region = nullptr;
}

}  // namespace

void checkpoint() {
  if (!region) return;
  if (region->failed) throw Stopped{};
  const auto check = interrupt_check.load();
  if (check && region->caller == std::this_thread::get_id() &&
      Clock::now() - region->checked > kCheckInterval) {
    check();
    region->checked = Clock::now();
  }
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& task,
                  int max_threads) {
  if (region) {
    for (std::size_t i = 0; i < count; ++i) {
      checkpoint();
      task(i);
    }
    return;
  }
  const auto shared = std::make_shared<Region>(count, task);
  if (count > 1) {
    const auto threads = std::min<std::size_t>(std::min(num_threads(), max_threads), count);
    shared->guard([&] { call_workers(int(threads) - 1, [shared] { take_tasks(*shared); }); });
  }
  take_tasks(*shared);
  await_tasks(*shared);
  if (shared->error) std::rethrow_exception(std::exchange(shared->error, nullptr));
}

std::vector<std::vector<std::size_t>> share_out(const std::vector<double>& costs, double capacity) {
  const double total = std::accumulate(costs.begin(), costs.end(), 0.0);
  const auto wanted = std::size_t(std::max(std::ceil(total / capacity), 1.0));
  const auto count = std::min(round_up(wanted, std::size_t(num_threads())), costs.size());
  std::vector<std::size_t> order(costs.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return costs[a] > costs[b]; });

  using Load = std::pair<double, std::size_t>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> lightest;
  for (std::size_t job = 0; job < count; ++job) lightest.emplace(0, job);
  std::vector<std::vector<std::size_t>> jobs(count), sorted(count);
  for (const std::size_t item : order) {
    const auto [load, job] = lightest.top();
    lightest.pop();
    jobs[job].push_back(item);
    lightest.emplace(load + costs[item], job);
  }
  for (; !lightest.empty(); lightest.pop()) {
    sorted[lightest.size() - 1] = std::move(jobs[lightest.top().second]);
  }
  // Threads run at uneven speeds, so the last jobs are halved to let them finish together.
  const std::size_t last =
      num_threads() > 1 && count > std::size_t(num_threads()) ? num_threads() : 0;
  for (std::size_t job = count - last; job < count; ++job) {
    std::vector<std::size_t> halves[2];
    double loads[2] = {};
    for (const std::size_t item : sorted[job]) {
      const int lighter = loads[1] < loads[0];
      halves[lighter].push_back(item);
      loads[lighter] += costs[item];
    }
    sorted[job] = halves[0];
    if (!halves[1].empty()) sorted.push_back(halves[1]);
  }
  return sorted;
}

}  // namespace detail

void set_num_threads(int count) {
  using namespace detail;
  require(count >= 0, "the thread count cannot be negative, got ", count);
  if (omp_get_max_threads() == raised.to) omp_set_num_threads(raised.from);
  const int openmp = omp_get_max_threads();
  const int usable = std::min(count, omp_get_num_procs());
  // A later limit shows only as a fall in OpenMP's count, so that must not start below ours.
  raised = usable > openmp ? Raise{openmp, usable} : Raise{};
  if (raised.to) omp_set_num_threads(raised.to);
  openmp_at_request = openmp;
  requested = count;
}

void set_serial(bool serial) {
  detail::serial = serial;
  if (serial) detail::use_all_openmp_places();
}

// OpenMP only keeps the count, so that its variables and threadpoolctl apply. A caller inside its
// own OpenMP region has already shared out the cores.
int num_threads() {
  using namespace detail;
  static const int quota = cpu_quota();
  if (region || serial || omp_in_parallel()) return 1;
  const int openmp = omp_get_max_threads();
  int count = requested ? requested.load() : openmp;
  // A limit that threadpoolctl set after the request also holds.
  if (openmp < std::max(openmp_at_request.load(), raised.to)) count = std::min(count, openmp);
  return std::min({count, quota, omp_get_num_procs(), omp_get_thread_limit()});
}

void set_interrupt_check(void (*check)()) { detail::interrupt_check = check; }

}  // namespace sparselets
