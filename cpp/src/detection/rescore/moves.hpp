// The best move of one filter from its anchor.
#pragma once

#include <limits>

#include "detection/rescore/responses.hpp"

namespace sparselets::detail {

inline constexpr double kNoScore = -std::numeric_limits<double>::infinity();

// A filter's or a symbol's best place, and its score there less the cost of the move.
struct Scored {
  double score;
  int y, x;
};

struct MoveQuery {
  const Edge& edge;
  int depth;
  int anchor_y, anchor_x;
  Rect places;           // that the filter may take; not empty
  int first_y, first_x;  // to try, of those; for the parser, the cheapest
};

// A source of responses, exact or estimated, for the parser.
class MoveSource {
 public:
  virtual Scored best_move(const MoveQuery& query) = 0;

 protected:
  ~MoveSource() = default;
};

// Tries every move that could win, with the original filters.
class ExactMoves final : public MoveSource {
 public:
  explicit ExactMoves(TileResponses& responses) : responses_(responses) {}

  Scored best_move(const MoveQuery& query) override;

 private:
  TileResponses& responses_;
};

}  // namespace sparselets::detail
