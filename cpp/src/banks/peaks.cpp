// Each filter's best position.
#include <atomic>
#include <cmath>
#include <limits>

#include "banks/proposals.hpp"
#include "banks/search.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

constexpr float kLowest = -std::numeric_limits<float>::infinity();
constexpr float kMargin = 4.5f;        // in errors
constexpr float kRounding = 0.01f;     // of bytes, as a share of a response
constexpr int kMostCandidates = 2048;  // of a filter
constexpr float kLeastKept = 0.8f;
constexpr double kDearestProposals = 0.7;  // of an exact scan; rescoring would take the rest
constexpr int kPixelChannels = 4;
constexpr int kAllCandidates = 1 << 23;
constexpr std::size_t kHitsAtOnce = 1 << 14;

// The order is total, so the best does not depend on which thread came first.
struct Candidate {
  float score = kLowest;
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

std::vector<Peak> scan_for_peaks(const Scanner& scanner, const BankInput& input) {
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

bool holds_pixels(const BankFilters& filters, const BankInput& input) {
  return input.normalized() || filters.exact->shape.channels <= kPixelChannels;
}

// Whether most filters' margins would let nearly everything through. Among plain pixels the mean
// would hide how much of a template's detail is lost.
bool too_rough(const BankFilters& filters, const BankInput& input) {
  if (!holds_pixels(filters, input)) return false;
  const std::vector<float>& kept = filters.approximation().detail_kept;
  const auto rough =
      std::count_if(kept.begin(), kept.end(), [](float k) { return k < kLeastKept; });
  return std::size_t(rough) > kept.size() / 3;
}

// Lists each filter's positions whose proposals come within a margin of its best, then rescores
// them in falling order until none can win.
class PeakRescorer {
 public:
  PeakRescorer(const BankFilters& filters, const BankInput& input, const ScanJobs& jobs, int most);

  void propose(const ScanJob& job);

  // Nothing if the winner may not be on the list.
  std::optional<Peak> rescore(int filter);

  std::int64_t rescored() const { return rescored_; }

 private:
  struct Hit {
    int filter;
    Candidate candidate;
  };

  struct Shortlist {
    std::vector<Candidate> candidates;
    float best = kLowest;
    float cut = kLowest;  // proposals up to this were dropped for lack of room
  };

  // The proposal that a position with this exact score can be trusted to pass.
  float floor(int filter, float score) const {
    return std::min(slopes_[filter] * score + intercepts_[filter], score - margins_[filter]);
  }
  void trim(int filter);
  void merge(std::vector<Hit>& hits, float* floors);

  const BankFilters& filters_;
  const BankInput& input_;
  const ScanJob& whole_;
  const BankProposals proposals_;
  const int count_, most_;
  std::vector<float> slopes_, intercepts_, margins_;
  std::vector<Shortlist> lists_;
  std::mutex mutex_;
  std::atomic<std::int64_t> rescored_{0};
};

// Among pixels a patch may equal the filter. It then holds the part that the sparselets lack, and
// its proposal falls short by that share, besides the usual error.
PeakRescorer::PeakRescorer(const BankFilters& filters, const BankInput& input, const ScanJobs& jobs,
                           int most)
    : filters_(filters),
      input_(input),
      whole_(jobs.whole()),
      proposals_(filters, input, whole_, 0),
      count_(filters.exact->shape.count),
      most_(most),
      lists_(count_) {
  const std::vector<float>& kept = filters.approximation().kept;
  const bool pixels = holds_pixels(filters, input);
  for (int n = 0; n < count_; ++n) {
    slopes_.push_back(std::max((pixels ? kept[n] : 1) - kRounding, 1e-3f));
    margins_.push_back(kMargin * proposals_.error(n) + 1e-6f * std::abs(proposals_.mean(n)));
    intercepts_.push_back((1 - slopes_[n]) * proposals_.mean(n) - margins_[n] / 2);
  }
}

// What remains depends only on the proposals that were seen, not on their order.
void PeakRescorer::trim(int filter) {
  Shortlist& list = lists_[filter];
  std::vector<Candidate>& all = list.candidates;
  const auto drop_up_to = [&](float limit) {
    const auto low = [&](const Candidate& c) { return c.score <= limit; };
    all.erase(std::remove_if(all.begin(), all.end(), low), all.end());
  };
  drop_up_to(std::max(floor(filter, list.best), list.cut));
  if (int(all.size()) <= most_) return;
  std::nth_element(all.begin(), all.begin() + most_, all.end(), is_better);
  list.cut = all[most_].score;
  drop_up_to(list.cut);
}

void PeakRescorer::merge(std::vector<Hit>& hits, float* floors) {
  const std::lock_guard lock(mutex_);
  for (const auto& [filter, candidate] : hits) {
    Shortlist& list = lists_[filter];
    list.best = std::max(list.best, candidate.score);
    list.candidates.push_back(candidate);
    if (int(list.candidates.size()) > 2 * most_) trim(filter);
  }
  hits.clear();
  for (int n = 0; n < count_; ++n) floors[n] = std::max(floor(n, lists_[n].best), lists_[n].cut);
}

void PeakRescorer::propose(const ScanJob& job) {
  const BestKernels& k = kernels().best;
  const int padded = proposals_.padded_count();
  std::vector<float> floors(padded), maxima(padded);
  std::vector<int> passing(padded);
  std::vector<Hit> hits;
  merge(hits, floors.data());
  proposals_.scan(job, [&](const ProposalRows& rows) {
    std::copy_n(rows.row(0), padded, maxima.begin());
    for (int i = 1; i < rows.count; ++i) k.raise_maxima(rows.row(i), padded, maxima.data());
    const int found = k.find_over_each(maxima.data(), floors.data(), count_, passing.data());
    for (int j = 0; j < found; ++j) {
      const int n = passing[j];
      floors[n] = std::max(floors[n], floor(n, maxima[n]));
      for (int i = 0; i < rows.count; ++i) {
        const Candidate seen{rows.row(i)[n], job.first_position + rows.first_position + i};
        if (seen.score > floors[n]) hits.push_back({n, seen});
      }
    }
    if (hits.size() > kHitsAtOnce) merge(hits, floors.data());
  });
  merge(hits, floors.data());
}

std::optional<Peak> PeakRescorer::rescore(int filter) {
  constexpr std::size_t kStep = 4;
  trim(filter);
  Shortlist& list = lists_[filter];
  std::vector<Candidate>& all = list.candidates;
  std::sort(all.begin(), all.end(), is_better);
  FilterRescorer rescorer(*filters_.exact, input_);
  Candidate best;
  std::vector<MapPlace> places;
  for (std::size_t i = 0; i < all.size() && all[i].score > floor(filter, best.score); i += kStep) {
    const std::size_t count = std::min(kStep, all.size() - i);
    places.clear();
    for (std::size_t j = 0; j < count; ++j) places.push_back(whole_.place(all[i + j].position));
    const std::vector<float>& scores = rescorer.scores(filter, places);
    rescored_ += count;
    for (std::size_t j = 0; j < count; ++j) {
      const bool past_margin = all[i + j].score < floor(filter, scores[j]) - margins_[filter];
      if (past_margin) return {};
      best = std::min(best, Candidate{scores[j], all[i + j].position}, is_better);
    }
  }
  const float listed = floor(filter, list.best);
  if (best.score <= listed || list.cut > std::max(listed, floor(filter, best.score))) return {};
  return peak_at(best, whole_, input_);
}

// Scans some filters exactly, and returns the cost of that at one position.
double settle(const ExactScanner& exact, const BankInput& input, const std::vector<int>& unsure,
              std::vector<Peak>& peaks) {
  if (unsure.empty()) return 0;
  if (int(unsure.size()) > exact.shape.count / 3) {
    peaks = scan_for_peaks(exact, input);
    return exact.plan(input.responses()).cost;
  }
  const std::ptrdiff_t size = exact.filter_size();
  std::vector<float> weights(unsure.size() * size), bias;
  for (const int n : unsure) bias.push_back(exact.filter(n, &weights[bias.size() * size]));
  BankShape shape = exact.shape;
  shape.count = int(unsure.size());
  const ExactScanner few(shape, weights.data(), bias.data());
  const std::vector<Peak> found = scan_for_peaks(few, input);
  for (std::size_t i = 0; i < unsure.size(); ++i) peaks[unsure[i]] = found[i];
  return 2 * few.plan(input.responses()).cost;  // their spectra are made anew
}

}  // namespace

double find_peaks(const BankFilters& filters, const BankInput& input, std::vector<Peak>& peaks) {
  if (!filters.rescores()) {
    peaks = scan_for_peaks(filters.scanner(), input);
    return 1;
  }
  const ExactScanner& exact = *filters.exact;
  const int count = exact.shape.count;
  const ScanJobs jobs(*filters.sparselets, input);
  const double scanning = exact.plan(input.responses()).cost;
  const double proposing = cost_of_proposing(filters, jobs);
  const double rescoring =
      rescoring_cost(exact.shape) / std::max<double>(jobs.whole().positions(), 1);
  const double affordable = (scanning - proposing) / count / rescoring;
  if (!(affordable >= 8) || proposing > kDearestProposals * scanning || too_rough(filters, input)) {
    peaks = scan_for_peaks(exact, input);
    return 1;
  }
  const int room = std::clamp(kAllCandidates / count, 8, kMostCandidates);
  PeakRescorer rescorer(filters, input, jobs, int(std::min<double>(affordable, room)));
  jobs.run_in_order(false, [&](const ScanJob& job) { rescorer.propose(job); });
  std::vector<std::optional<Peak>> found(count);
  parallel_for(count, [&](std::size_t n) { found[n] = rescorer.rescore(int(n)); });
  std::vector<int> unsure;
  peaks.clear();
  for (int n = 0; n < count; ++n) {
    peaks.push_back(found[n].value_or(Peak{}));
    if (!found[n]) unsure.push_back(n);
  }
  const double settling = settle(exact, input, unsure, peaks);
  return (proposing + rescoring * double(rescorer.rescored()) + settling) / scanning;
}

}  // namespace sparselets::detail
