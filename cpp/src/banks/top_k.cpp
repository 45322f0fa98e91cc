// Each position's best filters.
#include <atomic>
#include <cmath>
#include <limits>
#include <numeric>

#include "banks/proposals.hpp"
#include "banks/search.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

constexpr float kLowest = -std::numeric_limits<float>::infinity();
constexpr float kOptimism = 3;   // in errors; a rough filter gets on a shortlist more easily
constexpr float kMargin = 3.2f;  // in the errors seen at the position
constexpr float kPrior = 3;      // rescorings that the error of the whole call counts as
constexpr double kLateWinners = 0.02;
constexpr int kMostCandidates = 1 << 24;  // of a job

struct Entry {
  float score = kLowest;
  std::int32_t filter = -1;

  bool beats(const Entry& other) const {
    return score > other.score || (score == other.score && filter < other.filter);
  }
};

// The best k so far at each position of a job, as heaps with the weakest on top.
class Winners {
 public:
  Winners(std::ptrdiff_t positions, int k)
      : k_(k), entries_(positions * k), floors_(positions + 64, kLowest) {}

  const float* floors() const { return floors_.data(); }
  const Entry* at(std::ptrdiff_t position) const { return &entries_[position * k_]; }

  // The entry must beat the weakest.
  void insert(std::ptrdiff_t position, Entry entry) {
    Entry* heap = &entries_[position * k_];
    int at = 0;
    for (int child = 1; child < k_; child = 2 * at + 1) {
      child += child + 1 < k_ && heap[child].beats(heap[child + 1]);
      if (!entry.beats(heap[child])) break;
      heap[at] = heap[child];
      at = child;
    }
    heap[at] = entry;
    floors_[position] = heap[0].score;
  }

  // Best first, each as finish(score, place).
  template <class Finish>
  void write(const ScanJob& job, const BankInput& input, const std::vector<TopK>& out,
             Finish finish) {
    job.each_row([&](std::ptrdiff_t position, MapPlace place, int count) {
      for (int x = 0; x < count; ++x, ++place.col) {
        Entry* best = &entries_[(position + x) * k_];
        std::sort(best, best + k_, [](const Entry& a, const Entry& b) { return a.beats(b); });
        const std::ptrdiff_t first = input.index(place) * k_;
        for (int i = 0; i < k_; ++i) {
          out[place.map].scores[first + i] = finish(best[i].score, place);
          out[place.map].filters[first + i] = best[i].filter;
        }
      }
    });
  }

 private:
  const int k_;
  std::vector<Entry> entries_;
  std::vector<float> floors_;
};

// A position's scale does not change the order of its filters, so it is applied last.
void scan_for_top_k(const Scanner& scanner, const BankInput& input, int k,
                    const std::vector<TopK>& out) {
  ScanJobs(scanner, input).run_in_order(false, [&](const ScanJob& job) {
    const int positions = int(job.positions());
    Winners winners(positions, k);
    std::vector<int> passing(positions);
    const auto raise = [&](const Planes& planes) {
      for (int n = planes.first; n < planes.first + planes.count; ++n) {
        const float* plane = planes.of(n);
        const int found =
            kernels().best.find_over_each(plane, winners.floors(), positions, passing.data());
        for (int i = 0; i < found; ++i) winners.insert(passing[i], {plane[passing[i]], n});
      }
    };
    scanner.scan(job.scan, {raise});
    winners.write(job, input, out,
                  [&](float product, MapPlace p) { return input.score(product, p); });
  });
}

// Lengths of a position's shortlist: those that are always rescored, and all.
struct Shortlist {
  int first, all;
};

// One job. The first of each shortlist are rescored, which shows the position's error and the score
// to beat; then those of the rest that may beat it. Both rounds go filter by filter, so that each
// reads the originals once.
class TopKRescorer {
 public:
  TopKRescorer(const BankFilters& filters, const BankInput& input, const BankProposals& proposals,
               const ScanJob& job, int k, Shortlist lengths);

  void propose();
  void rescore();

  // Whether so many winners came late on their lists that others must lie beyond them.
  bool unsure() const;

  Winners& winners() { return winners_; }
  std::int64_t rescored() const { return rescored_; }

 private:
  struct Candidate {
    std::int32_t filter, position;
    float proposal;
  };

  void list(const float* row, int position);
  float reach(const Candidate& c) const;
  void rescore_by_filter(const std::vector<Candidate>& candidates, bool first_round);

  const BankProposals& proposals_;
  const ScanJob& job_;
  const int count_, k_;
  const Shortlist lengths_;
  FilterRescorer rescorer_;
  Winners winners_;
  std::vector<Candidate> first_, rest_;
  std::vector<float> maxima_;
  std::vector<int> passing_;
  std::vector<MapPlace> places_;

  struct Position {
    float late = 0;    // proposals up to this are in the second half of its list
    float energy = 0;  // of the first round's errors, each in units of its filter's
    int rescored = 0;  // in the first round
  };
  std::vector<Position> positions_;
  std::vector<std::pair<int, float>> late_;  // positions and scores of those that won for a while
  std::int64_t rescored_ = 0;
};

TopKRescorer::TopKRescorer(const BankFilters& filters, const BankInput& input,
                           const BankProposals& proposals, const ScanJob& job, int k,
                           Shortlist lengths)
    : proposals_(proposals),
      job_(job),
      count_(filters.exact->shape.count),
      k_(k),
      lengths_(lengths),
      rescorer_(*filters.exact, input),
      winners_(job.positions(), k),
      maxima_(std::min(round_up(2 * lengths.all, 16), count_ / 16 * 16)),
      passing_(count_),
      positions_(job.positions()) {
  job.each_row([&](std::ptrdiff_t, MapPlace place, int count) {
    for (int x = 0; x < count; ++x) places_.push_back({place.map, place.row, place.col + x});
  });
  first_.reserve(job.positions() * lengths.first * 3 / 2);
  rest_.reserve(job.positions() * lengths.all * 3 / 2);
}

// The maxima of interleaved groups of filters give the floors, at a fraction of a selection's cost.
void TopKRescorer::list(const float* row, int position) {
  const BestKernels& k = kernels().best;
  const int groups = int(maxima_.size()), padded = proposals_.padded_count();
  std::copy_n(row, groups, maxima_.begin());
  for (int n = groups; n < padded; n += groups) {
    k.raise_maxima(row + n, std::min(groups, padded - n), maxima_.data());
  }
  const float first = k.floor_passed_by(maxima_.data(), groups, lengths_.first);
  const float last = k.floor_passed_by(maxima_.data(), groups, lengths_.all);
  positions_[position].late = k.floor_passed_by(maxima_.data(), groups, lengths_.all / 2);
  int found = k.find_over_one(row, std::min(first, last), count_, passing_.data());
  if (const int most = 3 * lengths_.all; found > most) {
    const auto better = [&](int a, int b) { return Entry{row[a], a}.beats({row[b], b}); };
    std::nth_element(passing_.begin(), passing_.begin() + most, passing_.begin() + found, better);
    found = most;
  }
  for (int i = 0; i < found; ++i) {
    const float proposal = row[passing_[i]];
    (proposal > first ? first_ : rest_).push_back({passing_[i], position, proposal});
  }
}

void TopKRescorer::propose() {
  proposals_.scan(job_, [&](const ProposalRows& rows) {
    for (int i = 0; i < rows.count; ++i) list(rows.row(i), int(rows.first_position) + i);
  });
}

// The most that a candidate of the second round may score.
float TopKRescorer::reach(const Candidate& c) const {
  const Position& p = positions_[c.position];
  const float seen = std::sqrt((p.energy + kPrior) / (float(p.rescored) + kPrior));
  return c.proposal + (kMargin * seen - kOptimism) * proposals_.error(c.filter);
}

void TopKRescorer::rescore_by_filter(const std::vector<Candidate>& candidates, bool first_round) {
  std::vector<int> ends(count_ + 1);
  for (const Candidate& c : candidates) ++ends[c.filter + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Candidate> sorted(candidates.size());
  for (const Candidate& c : candidates) sorted[ends[c.filter]++] = c;

  std::vector<MapPlace> places;
  for (int n = 0; n < count_; ++n) {
    const int begin = n ? ends[n - 1] : 0;
    if (begin == ends[n]) continue;
    checkpoint();
    places.clear();
    for (int i = begin; i < ends[n]; ++i) places.push_back(places_[sorted[i].position]);
    const std::vector<float>& scores = rescorer_.scores(n, places);
    const float error = proposals_.error(n);
    for (int i = begin; i < ends[n]; ++i) {
      const Candidate& c = sorted[i];
      const float score = scores[i - begin];
      Position& p = positions_[c.position];
      if (first_round && error > 0) {
        const float miss = (score - c.proposal) / error + kOptimism;
        p.energy += miss * miss;
        ++p.rescored;
      }
      if (score <= winners_.floors()[c.position]) continue;
      winners_.insert(c.position, {score, n});
      if (!first_round && c.proposal <= p.late) late_.emplace_back(c.position, score);
    }
  }
  rescored_ += std::int64_t(candidates.size());
}

void TopKRescorer::rescore() {
  rescore_by_filter(first_, true);
  const auto loses = [&](const Candidate& c) { return reach(c) <= winners_.floors()[c.position]; };
  rest_.erase(std::remove_if(rest_.begin(), rest_.end(), loses), rest_.end());
  rescore_by_filter(rest_, false);
}

bool TopKRescorer::unsure() const {
  const float* floors = winners_.floors();
  if (std::count(floors, floors + job_.positions(), kLowest)) return true;
  const auto stayed = [&](const auto& late) { return late.second >= floors[late.first]; };
  const auto late = std::count_if(late_.begin(), late_.end(), stayed);
  return double(late) > kLateWinners * double(job_.positions()) * k_;
}

}  // namespace

double find_top_k(const BankFilters& filters, const BankInput& input, int k,
                  const std::vector<TopK>& out) {
  if (!filters.rescores()) {
    scan_for_top_k(filters.scanner(), input, k, out);
    return 1;
  }
  const ExactScanner& exact = *filters.exact;
  const ScanJobs jobs(*filters.sparselets, input);
  const double scanning = exact.plan(input.responses()).cost;
  const double proposing = cost_of_proposing(filters, jobs);
  const double rescoring = rescoring_cost(exact.shape);
  const double largest_job = 3 * jobs.whole().scan.plan->job_positions(exact.shape);
  const double longest = std::min({(scanning - proposing) / rescoring, exact.shape.count / 4.0,
                                   48.0 + 8 * k, kMostCandidates / largest_job});
  const int first = 6 + k * 3 / 2;
  if (!(longest >= 2 * first)) {
    scan_for_top_k(exact, input, k, out);
    return 1;
  }
  const BankProposals proposals(filters, input, jobs.whole(), kOptimism);
  std::atomic<std::int64_t> rescored{0};
  std::atomic<bool> unsure{false};
  jobs.run_in_order(false, [&](const ScanJob& job) {
    if (unsure) return;
    TopKRescorer rescorer(filters, input, proposals, job, k, {first, int(longest)});
    rescorer.propose();
    rescorer.rescore();
    if (rescorer.unsure()) unsure = true;
    rescored += rescorer.rescored();
    rescorer.winners().write(job, input, out, [&](float score, MapPlace) {
      return input.normalized() ? std::clamp(score, -1.0f, 1.0f) : score;
    });
  });
  if (unsure) {
    scan_for_top_k(exact, input, k, out);
    return 1 + proposing / scanning;
  }
  return (proposing + rescoring * double(rescored) / double(jobs.whole().positions())) / scanning;
}

}  // namespace sparselets::detail
