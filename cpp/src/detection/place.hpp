#pragma once

#include <map>
#include <tuple>

#include "detection/search.hpp"

namespace sparselets::detail {

// Scores single positions of one tile with the original filters, and says where the parts go.
class Placer {
 public:
  // `around` bounds the start positions that will be asked for.
  Placer(const Search& search, int tile, const Rect& around);

  // With `filters`, appends the place of every filter in the best derivation, roots included.
  double score(const Candidate& candidate, std::vector<Placement>* filters = nullptr);

  // An estimate that the score seldom exceeds, from the likely moves only, in 8 bits: screen.cpp.
  double screen(const Candidate& candidate);

  // Work done, in single responses or what costs as much.
  std::size_t responses() const { return responses_; }

 private:
  // Which moves of a part are tried: the nearest 3 x 3, a disc of the likely ones, or all.
  enum class Effort { kGlance, kDisc, kAll };

  struct Best {
    double score;
    int y, x;
    double doubt = 0, error = 0;  // of the screened parts in it: allowances, and squared slacks

    void add(const Best& child) {
      score += child.score, doubt += child.doubt, error += child.error;
    }
  };

  // Up to 16 neighbouring responses of one filter.
  struct Line {
    std::uint64_t key;
    std::uint32_t owner, known;
    float values[16];
  };

  int level(int depth) const { return tile_.level - depth * model_->levels_per_octave; }
  void use_model(int model);
  Best estimate(const Candidate& candidate, Effort effort);
  Best move(const Edge& edge, int depth, int y, int x);
  Best rule(int index, int depth, int y, int x, std::vector<Placement>* filters);
  std::pair<Best, int> symbol(int index, int depth, int y, int x);
  Best move_symbol(const Edge& edge, int depth, int y, int x);
  Best move_filter(const Edge& edge, int depth, int y, int x);
  bool screen_filter(const Edge& edge, int depth, int y, int x, const Rect& moves, Best& best);
  Rect likely(int depth) const;
  const LevelPart& features(int depth, const Rect& read);
  void respond(int filter, int depth, int y, int x0, int x1, float* out);
  void compute(const Filter& f, int depth, int y, int x0, int x1, float* out);

  const Search& s_;
  const Grammar& g_;
  const Tile& tile_;
  const Model* model_ = nullptr;
  Effort effort_ = Effort::kAll;
  Rect around_;
  LevelPart features_[kMaxDepth + 1] = {};
  Buffer<> memory_[kMaxDepth + 1];
  ByteFeatures* bytes_;
  bool has_bytes_[kMaxDepth + 1] = {};
  Line* lines_;
  std::uint32_t owner_;
  std::map<std::tuple<Effort, int, int, int, int>, std::pair<Best, int>> symbols_;
  std::size_t responses_ = 0;
};

}  // namespace sparselets::detail
