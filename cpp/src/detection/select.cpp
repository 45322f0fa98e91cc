// Most candidates fall below the threshold or are suppressed whatever their exact score, so they
// are refined lazily: proposed, then screened, then final. Refining stops when each candidate that
// is not final lies under a final survivor with a score that it cannot reach. If none exceeds its
// estimate, the result is that of the original model.
#include "detection/select.hpp"

#include <mutex>
#include <tuple>

#include "detection/boxes.hpp"
#include "detection/place.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

using Indices = std::vector<int>;

constexpr int kPatientRounds = 8;

// The state of one model's suppression.
struct Contest {
  struct Entry {
    float score;
    int index;
    int winner = -1;  // that suppressed it in the last round
  };
  std::vector<Entry> ranked;  // above the threshold, best first
  Indices asked;              // to refine in this round
  Indices survivors;          // so far
};

class Selector {
 public:
  Selector(const Search& search, std::vector<Candidate> candidates, DetectProfile& profile)
      : s_(search),
        g_(search.grammar),
        candidates_(std::move(candidates)),
        kept_in_(candidates_.size(), -1),
        profile_(profile) {}

  std::vector<Detection> run();

 private:
  bool window(const Candidate& c, Box& box) const;
  bool wins_tie(int a, int b) const;
  void rank(int model, Contest& contest, bool first_round) const;
  void sweep(int model, Contest& contest, int round);
  void refine(Placer& placer, int index);
  std::vector<Detection> finish(const Indices& survivors);

  template <class Work>
  void by_tile(Indices indices, Work work);

  const Search& s_;
  const Grammar& g_;
  std::vector<Candidate> candidates_;  // by tile, then model, row, column and rule
  Indices kept_in_;                    // by candidate: the last round in which it suppressed others
  DetectProfile& profile_;
};

bool Selector::window(const Candidate& c, Box& box) const {
  const Rule& rule = g_.rules[c.rule];
  box = cell_box(c.y - rule.shift_y, c.x - rule.shift_x, rule.rows, rule.cols,
                 s_.cell_pixels(s_.tiles[c.tile].level));
  return clip(box, s_.image);
}

// Of equal scores, voc-release4 keeps the later in order of level, column and row.
bool Selector::wins_tie(int a, int b) const {
  const Candidate &p = candidates_[a], &q = candidates_[b];
  return std::tie(s_.tiles[p.tile].level, p.x, p.y, p.rule) >
         std::tie(s_.tiles[q.tile].level, q.x, q.y, q.rule);
}

// Only the entries whose scores have changed need sorting.
void Selector::rank(int model, Contest& contest, bool first_round) const {
  using Entry = Contest::Entry;
  const auto ranking = [this](const Entry& a, const Entry& b) {
    return a.score != b.score ? a.score > b.score : wins_tie(a.index, b.index);
  };
  std::vector<Entry>&ranked = contest.ranked, changed;
  auto same = ranked.begin();
  for (const Entry& entry : ranked) {
    const float score = candidates_[entry.index].score;
    if (!(score > s_.threshold(model))) continue;
    if (score == entry.score && !first_round) {
      *same++ = entry;
    } else {
      changed.push_back({score, entry.index, entry.winner});
    }
  }
  std::sort(changed.begin(), changed.end(), ranking);
  ranked.erase(std::copy(changed.begin(), changed.end(), same), ranked.end());
  std::inplace_merge(ranked.begin(), ranked.end() - changed.size(), ranked.end(), ranking);
}

// Suppression by the present scores, which asks for the unsuppressed to be refined. Screened
// candidates suppress too, for now, as do proposals in the first round, when there is nothing else.
// That ends after some rounds, or near-ties, as on a flat image, would be settled one a round.
void Selector::sweep(int model, Contest& contest, int round) {
  rank(model, contest, round == 0);
  const Certainty enough = round == 0               ? Certainty::kProposed
                           : round < kPatientRounds ? Certainty::kScreened
                                                    : Certainty::kFinal;
  contest.asked.clear(), contest.survivors.clear();
  Suppressor suppressor(s_.image);
  for (auto& [score, i, winner] : contest.ranked) {
    if (winner >= 0 && kept_in_[winner] == round) continue;
    const Candidate& c = candidates_[i];
    Box box;
    if (!window(c, box) || (winner = suppressor.winner_over(box)) >= 0) continue;
    if (!s_.admits(g_.rules[c.rule], s_.tiles[c.tile].level)) continue;
    (c.certainty == Certainty::kFinal ? contest.survivors : contest.asked).push_back(i);
    if (c.certainty >= enough) suppressor.keep(box, i), kept_in_[i] = round;
  }
}

// A position belongs to its best rule, so a final score is settled with the rivals still there.
void Selector::refine(Placer& placer, int index) {
  Candidate* const first = candidates_.data();
  Candidate& c = first[index];
  if (c.certainty == Certainty::kFinal) return;
  if (c.certainty == Certainty::kProposed) {
    c.score = float(placer.screen(c)), c.certainty = Certainty::kScreened;
    return;
  }
  const auto settle = [&](Candidate& rival) {
    if (!(rival.score > s_.threshold(rival.model))) return;
    rival.score = float(placer.score(rival)), rival.certainty = Certainty::kFinal;
  };
  const auto [begin, end] = std::equal_range(
      first, first + candidates_.size(), c, [](const Candidate& a, const Candidate& b) {
        return std::tie(a.tile, a.model, a.y, a.x) < std::tie(b.tile, b.model, b.y, b.x);
      });
  std::for_each(begin, end, settle);
  const Candidate* best =
      std::max_element(begin, end, [](auto& a, auto& b) { return a.score < b.score; });
  for (Candidate* rival = begin; rival != end; ++rival) {
    if (rival != best) rival->score = -std::numeric_limits<float>::infinity();
  }
}

// Calls work(placer, index) for each index, a tile to a task.
template <class Work>
void Selector::by_tile(Indices indices, Work work) {
  std::sort(indices.begin(), indices.end());
  std::vector<Indices> groups;
  for (const int i : indices) {
    if (groups.empty() || candidates_[groups.back()[0]].tile != candidates_[i].tile)
      groups.emplace_back();
    groups.back().push_back(i);
  }
  std::sort(groups.begin(), groups.end(), [](auto& a, auto& b) { return a.size() > b.size(); });
  std::mutex mutex;
  parallel_for(groups.size(), [&](std::size_t group) {
    Rect around;
    for (const int i : groups[group]) {
      const Candidate& c = candidates_[i];
      around = around | Rect{c.y, c.x, c.y + 1, c.x + 1};
    }
    Placer placer(s_, candidates_[groups[group][0]].tile, around);
    for (const int i : groups[group]) checkpoint(), work(placer, i);
    const std::lock_guard lock(mutex);
    profile_.responses += placer.responses();
  });
}

// Places the survivors' parts. Regression moves the boxes, so suppression then runs once more.
std::vector<Detection> Selector::finish(const Indices& survivors) {
  std::map<int, Detection> placed;
  for (const int i : survivors) placed[i];
  by_tile(survivors,
          [&](Placer& placer, int i) { placer.score(candidates_[i], &placed.at(i).parts); });

  std::vector<Detection> found;
  Suppressor suppressor(s_.image);
  int model = -1;
  for (const int i : survivors) {
    const Candidate& c = candidates_[i];
    Detection& d = placed.at(i);
    d.score = c.score, d.model = c.model;
    d.proposal = g_.models[c.model].margin > 0 ? c.proposal : c.score;
    if (d.parts.empty()) continue;
    window(c, d.box);
    if (s_.options.regress && g_.models[c.model].regresses) {
      if (model != c.model) suppressor = Suppressor(s_.image), model = c.model;
      d.box = regress(d.box, g_, g_.rules[c.rule], d.parts);
      if (!clip(d.box, s_.image) || suppressor.winner_over(d.box) >= 0) continue;
      suppressor.keep(d.box, i);
    }
    const auto is_root = [&](const Placement& p) { return g_.filters[p.filter].bank == 0; };
    d.parts.erase(std::remove_if(d.parts.begin(), d.parts.end(), is_root), d.parts.end());
    found.push_back(std::move(d));
  }
  return found;
}

std::vector<Detection> Selector::run() {
  std::vector<Contest> contests(g_.models.size());
  for (std::size_t i = 0; i < candidates_.size(); ++i)
    contests[candidates_[i].model].ranked.push_back({0, int(i)});
  Indices open = s_.models;
  std::stable_sort(open.begin(), open.end(), [&](int a, int b) {
    return contests[a].ranked.size() > contests[b].ranked.size();
  });
  for (int round = 0; !open.empty(); ++round) {
    parallel_for(open.size(), [&](std::size_t i) { sweep(open[i], contests[open[i]], round); });
    const auto done = [&](int model) { return contests[model].asked.empty(); };
    open.erase(std::remove_if(open.begin(), open.end(), done), open.end());
    Indices asked;
    for (const int model : open) {
      asked.insert(asked.end(), contests[model].asked.begin(), contests[model].asked.end());
    }
    for (const int i : asked) profile_.rescored += candidates_[i].certainty == Certainty::kScreened;
    by_tile(asked, [this](Placer& placer, int i) { refine(placer, i); });
  }
  Indices survivors;
  for (const Contest& contest : contests) {
    survivors.insert(survivors.end(), contest.survivors.begin(), contest.survivors.end());
  }
  return finish(survivors);
}

}  // namespace

std::vector<Detection> select(const Search& search, std::vector<Candidate> candidates,
                              DetectProfile& profile) {
  return Selector(search, std::move(candidates), profile).run();
}

}  // namespace sparselets::detail
