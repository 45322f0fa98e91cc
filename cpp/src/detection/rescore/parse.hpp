// The best derivation of a rule at one position, over any source of responses.
#pragma once

#include <map>
#include <tuple>

#include "detection/rescore/moves.hpp"

namespace sparselets::detail {

class Parser {
 public:
  Parser(const Search& search, const Tile& tile, MoveSource& source)
      : s_(search), g_(search.plan.grammar), tile_(tile), source_(source) {}

  // With `filters`, appends the place of every filter in the best derivation, in the edges' order.
  double score(const Candidate& candidate, std::vector<Placement>* filters = nullptr);

 private:
  struct Choice {
    double score;
    int rule;
  };

  int level(int depth) const { return s_.level(tile_, depth); }
  double rule(int index, int depth, int y, int x, std::vector<Placement>* filters);
  Choice symbol(int index, int depth, int y, int x);
  Scored move(int edge, int depth, int y, int x);
  Scored move_symbol(const Edge& edge, int depth, int anchor_y, int anchor_x, const Rect& places);

  const Search& s_;
  const Grammar& g_;
  const Tile& tile_;
  MoveSource& source_;
  int model_ = 0;
  std::map<std::tuple<int, int, int, int>, Choice> symbols_;  // by symbol, depth, row and column
};

}  // namespace sparselets::detail
