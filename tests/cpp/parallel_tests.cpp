// Tasks on several threads.
#include <atomic>
#include <chrono>
#include <future>
#include <stdexcept>
#include <thread>

#include "sparselets/runtime.hpp"
#include "support.hpp"
#include "support/parallel.hpp"
#include "support/workers.hpp"

namespace sparselets::test {
namespace {

using namespace std::chrono_literals;

struct TwoThreads {
  TwoThreads() { set_num_threads(2); }
  ~TwoThreads() {
    set_num_threads(0);
    set_interrupt_check(nullptr);
  }
};

// Runs the two tasks at once: the first on the caller, and the second on its worker.
void side_by_side(const std::function<void()>& own, const std::function<void()>& other) {
  const auto caller = std::this_thread::get_id();
  std::atomic<int> started{0};
  detail::parallel_for(2, [&](std::size_t) {
    for (++started; started < 2;) std::this_thread::sleep_for(1ms);
    std::this_thread::get_id() == caller ? own() : other();
  });
}

TEST_CASE_FIXTURE(TwoThreads, "each task runs once, whichever threads call") {
  const auto call = [] {
    std::vector<int> runs(40);
    for (std::size_t count = 0; count <= runs.size(); ++count) {
      detail::parallel_for(count, [&](std::size_t i) { ++runs[i]; });
    }
    return runs;
  };
  auto first = std::async(std::launch::async, call), second = std::async(std::launch::async, call);
  for (const std::vector<int>& runs : {call(), first.get(), second.get()}) {
    for (std::size_t i = 0; i < runs.size(); ++i) CHECK(runs[i] == int(runs.size() - i));
  }
}

TEST_CASE_FIXTURE(TwoThreads, "a nested call stays on its task's thread") {
  std::atomic<int> own{0};
  detail::parallel_for(4, [&](std::size_t) {
    const auto outer = std::this_thread::get_id();
    detail::parallel_for(5, [&](std::size_t) { own += std::this_thread::get_id() == outer; });
  });
  CHECK(own == 20);
}

TEST_CASE_FIXTURE(TwoThreads, "a program's own OpenMP threads get no workers") {
  std::atomic<int> threads{0}, counts{0};
#pragma omp parallel num_threads(2)
  {
    ++threads;
    counts += num_threads();
  }
  if (threads > 1) CHECK(counts == threads);
}

TEST_CASE_FIXTURE(TwoThreads, "a caller does not wait for a worker that has taken no task") {
  const auto held = std::make_shared<std::promise<void>>();
  std::promise<void> release;
  detail::call_workers(1, [held, released = release.get_future().share()] {
    held->set_value();
    released.wait_for(20s);
  });
  held->get_future().wait();
  std::vector<std::thread::id> threads(8);
  const auto start = std::chrono::steady_clock::now();
  detail::parallel_for(8, [&](std::size_t i) { threads[i] = std::this_thread::get_id(); });
  CHECK(bool(std::chrono::steady_clock::now() - start < 20s));
  release.set_value();
  CHECK(bool(threads == std::vector(8, std::this_thread::get_id())));
}

TEST_CASE_FIXTURE(TwoThreads, "an error is thrown only once the running tasks have ended") {
  if (num_threads() < 2) return;
  bool ended = false;
  const auto fail = [] { throw std::range_error("failed"); };
  const auto slow = [&] {
    std::this_thread::sleep_for(20ms);
    ended = true;
  };
  CHECK_THROWS_AS(side_by_side(fail, slow), std::range_error);
  CHECK(ended);
  CHECK_THROWS_AS(side_by_side(slow, fail), std::range_error);
}

TEST_CASE_FIXTURE(TwoThreads, "a waiting caller sees an interrupt and stops its worker") {
  if (num_threads() < 2) return;
  const auto interrupt = [] { set_interrupt_check([] { throw std::range_error("stopped"); }); };
  const auto endless = [] {
    for (;; std::this_thread::sleep_for(1ms)) detail::checkpoint();
  };
  CHECK_THROWS_AS(side_by_side(interrupt, endless), std::range_error);
}

}  // namespace
}  // namespace sparselets::test
