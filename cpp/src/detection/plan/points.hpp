// How the scores of a star model are estimated at each of its operating points.
//
// A level `octaves` below the root's is dealt out into step x step planes by the phase of each
// cell's row and column. Each has the root's resolution, so anchors and moves are constant offsets.
#pragma once

#include "detection/model/filters.hpp"
#include "detection/model/grammar.hpp"
#include "detection/model/settings.hpp"

namespace sparselets::detail {

// A response's byte covers 16 deviations, most of them above the mean.
inline constexpr double kResponseDeviation = 16, kMeanByte = 80;

// The responses of one bank's atoms, some octaves below the root. Classes share them.
struct AtomSource {
  int bank, octaves;

  int step() const { return 1 << octaves; }
};

// Stored in place, since a tile reads each term's once and would wait for every allocation.
class ByteMoves {
 public:
  void push_back(const ByteMove& move) { moves_.at(size_++) = move; }
  int size() const { return size_; }
  const ByteMove* begin() const { return moves_.data(); }
  const ByteMove* end() const { return begin() + size_; }
  const ByteMove& operator[](int i) const { return moves_[i]; }

 private:
  int size_ = 0;
  std::array<ByteMove, 2 * kMaxEstimatedReach + 1> moves_;
};

// The moves of a term along one axis.
struct TermAxis {
  int shift = 0;  // from the rule's position to the anchor's, in a plane
  int phase = 0;  // of the anchor
  ByteMoves moves;
};

// One block of one child's filter.
struct Term {
  int mix, row;  // that give its responses; the row is among the results
  TermAxis y, x;
  double unit;       // the response that one step of a byte stands for
  Short on_padding;  // as a byte
  Short weight;      // in the rule's sum

  bool moves() const { return y.moves.size() > 1 || x.moves.size() > 1; }
};

struct ChildPlan {
  int edge;
  const PreparedFilter* filter;
  int first_term, last_term;
  double on_padding;  // its score
  double error;       // standard deviation of its estimated responses from the true ones
  double unknown;     // the share of the rule's error that is left when this child is known
};

// The terms of a rule that come from one mix.
struct MixUse {
  int mix, first_row;
  Rect shifts;  // of their anchors
  bool moves;
};

struct RulePlan {
  std::vector<MixUse> uses;
  std::vector<Term> terms;
  std::vector<ChildPlan> children;  // the least certain first
  double on_padding = 0;            // the children's score, where the sum of the terms is 0
  double unit = 0;                  // of that sum
};

// The filters of a class that mix the atoms of one source.
struct AtomMix {
  int source;
  int atoms;
  int stride_y, stride_x;  // between the phases that it computes
  std::vector<int> pairs;  // of atoms, in the order of the activations
  ByteMatrix activations;
  int most_rows = 0;  // of its results, that the terms of one rule span

  int phases(int step) const { return step / stride_y * (step / stride_x); }

  template <class Action>
  void for_each_phase(int step, Action action) const {
    for (int y = 0; y < step; y += stride_y) {
      for (int x = 0; x < step; x += stride_x) action(y * step + x);
    }
  }
};

struct PointPlan {
  std::vector<AtomMix> mixes;
  std::vector<RulePlan> rules;  // by component
};

// None if the class cannot be estimated. Adds to the sources.
std::vector<PointPlan> plan_points(const Grammar& grammar, const DetectorBanks& banks, int model,
                                   const std::vector<OperatingPoint>& points,
                                   std::vector<AtomSource>& sources);

}  // namespace sparselets::detail
