#include "support/workers.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#ifndef _WIN32
#include <pthread.h>
#endif

#include "support/process.hpp"

namespace sparselets::detail {
namespace {

using Clock = std::chrono::steady_clock;

// One detection makes dozens of requests, and waking a thread takes longer than some of them. So a
// worker stays awake this long, during which it yields to any thread that wants its core.
constexpr std::chrono::microseconds kAwake{300};

class Worker {
 public:
  // An empty request ends the thread.
  void call(std::function<void()> request) {
    {
      const std::lock_guard lock(mutex_);
      request_ = std::move(request);
      called_ = true;
    }
    woken_.notify_one();
  }

  void serve() {
    use_all_openmp_places();
    while (const std::function<void()> request = next()) request();
  }

 private:
  std::function<void()> next() {
    const auto bedtime = Clock::now() + kAwake;
    while (!called_ && Clock::now() < bedtime) std::this_thread::yield();
    std::unique_lock lock(mutex_);
    woken_.wait(lock, [this] { return called_.load(); });
    called_ = false;
    return std::exchange(request_, nullptr);
  }

  std::mutex mutex_;
  std::condition_variable woken_;
  std::atomic<bool> called_{false};
  std::function<void()> request_;
};

// Each calling thread has its own workers, which inherit its affinity and end with it. Nothing
// waits for that end: a worker's thread shares the ownership of it.
struct Team {
  ~Team() {
    for (const auto& worker : workers) worker->call(nullptr);
  }

  // False if the system allows no more threads.
  bool grow() {
    auto worker = std::make_shared<Worker>();
    try {
      std::thread(&Worker::serve, worker).detach();
    } catch (const std::system_error&) {
      return false;
    }
    workers.push_back(worker);
    return true;
  }

  std::vector<std::shared_ptr<Worker>> workers;
};

thread_local Team team;

#ifndef _WIN32
// Threads do not survive a fork, so the child starts its own.
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { team.workers.clear(); });
#endif

}  // namespace

void call_workers(int count, const std::function<void()>& help) {
  for (int i = 0; i < count; ++i) {
    if (i == int(team.workers.size()) && !team.grow()) return;
    team.workers[i]->call(help);
  }
}

}  // namespace sparselets::detail
