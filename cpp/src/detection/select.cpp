// Most candidates fall below the threshold or are suppressed whatever their exact score, so they
// are refined lazily: proposed, then screened, then rescored. Refining stops when each other
// candidate lies under a rescored survivor with a score that it cannot reach. If none exceeds its
// estimate, the result is that of the original model.
#include "detection/select.hpp"

#include <mutex>
#include <tuple>

#include "detection/describe.hpp"
#include "detection/rescore/screen.hpp"
#include "detection/suppress.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

using Indices = std::vector<int>;

constexpr int kPatientRounds = 8;

// The state of one class's suppression.
struct Ranking {
  struct Entry {
    float score;
    int index;
    int winner = -1;  // that suppressed it in the last round
  };
  std::vector<Entry> ranked;  // above the threshold, best first
  Indices asked;              // to refine in this round
  Indices survivors;          // so far
};

// The ways to score the candidates of one tile.
struct Scorers {
  Scorers(const Search& search, const Tile& tile, const Rect& around)
      : responses(search, tile, around),
        moves(responses),
        exact(search, tile, moves),
        screen(responses) {}

  TileResponses responses;
  ExactMoves moves;
  Parser exact;
  Screen screen;
};

class Selector {
 public:
  Selector(const Search& search, std::vector<Candidate> candidates, DetectProfile& profile)
      : s_(search),
        g_(search.plan.grammar),
        candidates_(std::move(candidates)),
        kept_in_(candidates_.size(), -1),
        placed_(search.tiles.size()),
        profile_(profile) {}

  std::vector<Detection> run();

 private:
  bool wins_tie(int a, int b) const;
  void rank(int model, Ranking& ranking, bool first_round) const;
  void sweep(int model, Ranking& ranking, int round);
  void refine(Scorers& scorers, int index);
  void select_regressed(const Indices& models, std::vector<Ranking>& rankings);
  std::vector<Detection> finish(const std::vector<Ranking>& rankings);

  template <class Work>
  void by_tile(Indices indices, Work work);

  const Search& s_;
  const Grammar& g_;
  std::vector<Candidate> candidates_;  // by tile, then model, row, column and rule
  Indices kept_in_;                    // by candidate: the last round in which it suppressed others
  std::vector<std::optional<Box>> boxes_;  // by candidate, where they are regressed first
  std::vector<std::map<int, std::vector<Placement>>> placed_;  // by tile and rescored candidate
  DetectProfile& profile_;
};

// Of equal scores, voc-release4 keeps the later in order of level, column and row.
bool Selector::wins_tie(int a, int b) const {
  const Candidate& p = candidates_[a];
  const Candidate& q = candidates_[b];
  return std::tie(s_.tiles[p.tile].level, p.x, p.y, p.rule) >
         std::tie(s_.tiles[q.tile].level, q.x, q.y, q.rule);
}

// Only the entries whose scores have changed need sorting.
void Selector::rank(int model, Ranking& ranking, bool first_round) const {
  using Entry = Ranking::Entry;
  const auto better = [this](const Entry& a, const Entry& b) {
    return a.score != b.score ? a.score > b.score : wins_tie(a.index, b.index);
  };
  std::vector<Entry>& ranked = ranking.ranked;
  std::vector<Entry> changed;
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
  std::sort(changed.begin(), changed.end(), better);
  ranked.erase(std::copy(changed.begin(), changed.end(), same), ranked.end());
  std::inplace_merge(ranked.begin(), ranked.end() - changed.size(), ranked.end(), better);
}

// Suppression by the present scores, which asks for the unsuppressed to be refined. Screened
// candidates suppress too, for now, as do proposals in the first round, when there is nothing else.
// That ends after some rounds, or near-ties, as on a flat image, would be settled one a round.
void Selector::sweep(int model, Ranking& ranking, int round) {
  rank(model, ranking, round == 0);
  const Stage enough = round == 0               ? Stage::kProposed
                       : round < kPatientRounds ? Stage::kScreened
                                                : Stage::kRescored;
  ranking.asked.clear();
  ranking.survivors.clear();
  Suppressor suppressor(s_.image.rows, s_.image.cols, g_.models[model].suppression);
  for (auto& [score, i, winner] : ranking.ranked) {
    if (ranking.survivors.size() >= s_.options.limit) break;
    if (winner >= 0 && kept_in_[winner] == round) continue;
    const Candidate& c = candidates_[i];
    const Rule& rule = g_.rules[c.rule];
    const int level = s_.tiles[c.tile].level;
    Box box = s_.window(rule, level, c.y, c.x);
    if (!s_.clip(model, box)) continue;
    winner = suppressor.winner_over(box);
    if (winner >= 0 || !s_.admits(model, rule, level)) continue;
    (c.stage == Stage::kRescored ? ranking.survivors : ranking.asked).push_back(i);
    if (c.stage < enough) continue;
    suppressor.keep(box, i);
    kept_in_[i] = round;
  }
}

// A position belongs to its best rule, so all of its candidates are rescored together.
void Selector::refine(Scorers& scorers, int index) {
  Candidate* const first = candidates_.data();
  Candidate& c = first[index];
  if (c.stage == Stage::kRescored) return;
  if (c.stage == Stage::kProposed) {
    c.score = float(scorers.screen.bound(c));
    c.stage = Stage::kScreened;
    return;
  }
  const auto [begin, end] = std::equal_range(
      first, first + candidates_.size(), c, [](const Candidate& a, const Candidate& b) {
        return std::tie(a.tile, a.model, a.y, a.x) < std::tie(b.tile, b.model, b.y, b.x);
      });
  for (Candidate* other = begin; other != end; ++other) {
    if (!(other->score > s_.threshold(other->model))) continue;
    std::vector<Placement> filters;
    other->score = float(scorers.exact.score(*other, &filters));
    // Where boxes are regressed first, every candidate is rescored, and too few survive.
    if (other->score > s_.threshold(c.model) && !s_.regresses_first(c.model))
      placed_[c.tile][int(other - first)] = std::move(filters);
    other->stage = Stage::kRescored;
  }
  const Candidate* best =
      std::max_element(begin, end, [](auto& a, auto& b) { return a.score < b.score; });
  for (Candidate* other = begin; other != end; ++other) {
    if (other != best) other->score = float(kNoScore);
  }
}

// Calls work(scorers, index) for each index, a tile to a task.
template <class Work>
void Selector::by_tile(Indices indices, Work work) {
  std::sort(indices.begin(), indices.end());
  std::vector<Indices> groups;
  for (const int i : indices) {
    if (groups.empty() || candidates_[groups.back()[0]].tile != candidates_[i].tile) {
      groups.emplace_back();
    }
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
    Scorers scorers(s_, s_.tiles[candidates_[groups[group][0]].tile], around);
    for (const int i : groups[group]) {
      checkpoint();
      work(scorers, i);
    }
    const std::lock_guard lock(mutex);
    profile_.responses += scorers.responses.work;
  });
}

// Any candidate's box may suppress or vote, so all get their exact scores.
void Selector::select_regressed(const Indices& models, std::vector<Ranking>& rankings) {
  Indices all;
  for (const int model : models) {
    std::vector<Ranking::Entry>& ranked = rankings[model].ranked;
    const auto passes = [&](auto& entry) {
      return candidates_[entry.index].score > s_.asked_threshold(model);
    };
    if (std::none_of(ranked.begin(), ranked.end(), passes)) ranked.clear();
    for (const Ranking::Entry& entry : ranked) all.push_back(entry.index);
  }
  if (all.empty()) return;
  boxes_.resize(candidates_.size());
  by_tile(all, [&](Scorers& scorers, int i) {
    const Candidate& c = candidates_[i];
    while (c.stage != Stage::kRescored && c.score > s_.threshold(c.model)) refine(scorers, i);
    if (c.score > s_.threshold(c.model)) boxes_[i] = regressed_box(c, scorers.responses);
  });
  parallel_for(models.size(), [&](std::size_t k) {
    Ranking& ranking = rankings[models[k]];
    if (ranking.ranked.empty()) return;
    rank(models[k], ranking, true);
    std::vector<ScoredBox> ranked;
    for (const Ranking::Entry& entry : ranking.ranked) {
      if (boxes_[entry.index]) ranked.push_back({*boxes_[entry.index], entry.score, entry.index});
    }
    const ClassModel& m = g_.models[models[k]];
    for (const ScoredBox& survivor : suppress(ranked, m.suppression, m.voting,
                                              s_.asked_threshold(models[k]), s_.options.limit)) {
      s_.clip(models[k],
              *(boxes_[survivor.name] = survivor.box));  // a mean may round to just past an edge
      ranking.survivors.push_back(survivor.name);
    }
  });
}

// Places the survivors' parts. Regression moves the boxes, so suppression then runs once more.
std::vector<Detection> Selector::finish(const std::vector<Ranking>& rankings) {
  std::map<int, std::optional<Detection>> described;
  Indices survivors;
  for (const Ranking& ranking : rankings) {
    survivors.insert(survivors.end(), ranking.survivors.begin(), ranking.survivors.end());
  }
  for (const int i : survivors) described[i];
  by_tile(survivors, [&](Scorers& scorers, int i) {
    const Candidate& c = candidates_[i];
    std::vector<Placement>& filters = placed_[c.tile][i];
    if (filters.empty() && scorers.exact.score(c, &filters) == kNoScore) return;
    described.at(i) = describe(c, filters, scorers.responses);
    if (described.at(i) && s_.regresses_first(c.model)) described.at(i)->box = *boxes_[i];
  });

  std::vector<Detection> found;
  for (const int model : s_.models) {
    std::vector<ScoredBox> boxes;
    for (const int i : rankings[model].survivors) {
      if (const auto& d = described.at(i)) boxes.push_back({d->box, d->score, i});
    }
    const ClassModel& m = g_.models[model];
    if (s_.options.regress && m.regresses && !m.regresses_first)
      boxes = suppress(boxes, m.suppression);
    for (const ScoredBox& b : boxes) found.push_back(std::move(*described.at(b.name)));
  }
  return found;
}

std::vector<Detection> Selector::run() {
  std::vector<Ranking> rankings(g_.models.size());
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    rankings[candidates_[i].model].ranked.push_back({0, int(i)});
  }
  Indices open, regressed;
  for (const int model : s_.models) (s_.regresses_first(model) ? regressed : open).push_back(model);
  select_regressed(regressed, rankings);
  std::stable_sort(open.begin(), open.end(), [&](int a, int b) {
    return rankings[a].ranked.size() > rankings[b].ranked.size();
  });
  for (int round = 0; !open.empty(); ++round) {
    parallel_for(open.size(), [&](std::size_t i) { sweep(open[i], rankings[open[i]], round); });
    const auto done = [&](int model) { return rankings[model].asked.empty(); };
    open.erase(std::remove_if(open.begin(), open.end(), done), open.end());
    Indices asked;
    for (const int model : open) {
      asked.insert(asked.end(), rankings[model].asked.begin(), rankings[model].asked.end());
    }
    for (const int i : asked) profile_.rescored += candidates_[i].stage == Stage::kScreened;
    by_tile(asked, [this](Scorers& scorers, int i) { refine(scorers, i); });
  }
  return finish(rankings);
}

}  // namespace

std::vector<Detection> select(const Search& search, std::vector<Candidate> candidates,
                              DetectProfile& profile) {
  return Selector(search, std::move(candidates), profile).run();
}

}  // namespace sparselets::detail
