// Each filter's best position.
#include <algorithm>
#include <limits>
#include <mutex>

#include "banks/jobs.hpp"
#include "banks/search.hpp"

namespace sparselets::detail {
namespace {

// The order is total, so the best does not depend on which thread came first.
struct Candidate {
  float score = -std::numeric_limits<float>::infinity();
  std::ptrdiff_t position = -1;

  bool beats(const Candidate& other) const {
    return score > other.score || (score == other.score && position < other.position);
  }
};

bool is_better(const Candidate& a, const Candidate& b) { return a.beats(b); }

Peak peak_at(const Candidate& best, const ScanJob& whole, const BankInput& input) {
  if (best.position < 0) return {};
  const MapPlace place = whole.place(best.position);
  const float score = input.normalized() ? std::clamp(best.score, -1.0f, 1.0f) : best.score;
  return {score, place.map, place.row, place.col};
}

}  // namespace

std::vector<Peak> find_peaks(const Scanner& scanner, const BankInput& input) {
  const ScanJobs jobs(scanner, input);
  std::vector<Candidate> best(scanner.shape.count);
  std::mutex mutex;
  jobs.run_in_order(true, [&](const ScanJob& job) {
    std::unique_lock lock(mutex);
    std::vector<Candidate> own(best.begin() + job.scan.first, best.begin() + job.scan.last);
    lock.unlock();
    const float* scales = job.scales(input);
    const auto raise = [&](const Planes& planes) {
      for (int n = planes.first; n < planes.first + planes.count; ++n) {
        Candidate& top = own[n - job.scan.first];
        const int at =
            kernels().best.find_peak(planes.of(n), scales, int(job.positions()), top.score);
        if (at < 0) continue;
        const float score = planes.of(n)[at] * (scales ? scales[at] : 1);
        top = std::min(top, Candidate{score, job.first_position + at}, is_better);
      }
    };
    scanner.scan(job.scan, {raise});
    lock.lock();
    for (int n = job.scan.first; n < job.scan.last; ++n) {
      best[n] = std::min(best[n], own[n - job.scan.first], is_better);
    }
  });
  std::vector<Peak> peaks;
  for (const Candidate& top : best) peaks.push_back(peak_at(top, jobs.whole(), input));
  return peaks;
}

}  // namespace sparselets::detail
