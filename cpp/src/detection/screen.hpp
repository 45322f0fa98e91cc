// Estimates that a candidate's score seldom exceeds, at a fraction of the cost of the score. Parts
// are tried in 8 bits at their likely moves, and allowances are added for what that leaves out.
#pragma once

#include "detection/discs.hpp"
#include "detection/parse.hpp"

namespace sparselets::detail {

class Screen {
 public:
  explicit Screen(TileResponses& responses);

  double bound(const Candidate& candidate);

 private:
  // Which moves of a part are tried: the nearest 3 x 3, or a disc of the likely ones.
  enum class Extent { kNear, kDisc };

  class Source final : public MoveSource {
   public:
    Source(Screen& screen, Extent extent) : screen_(screen), extent_(extent) {}
    Scored best_move(const MoveQuery& query) override { return screen_.best_move(query, extent_); }

   private:
    Screen& screen_;
    Extent extent_;
  };

  Scored estimate(const Candidate& candidate, Parser& parser) const;
  Scored best_move(const MoveQuery& query, Extent extent);

  TileResponses& responses_;
  const Plan& plan_;
  Discs discs_;
  Source near_source_, disc_source_;
  Parser near_, disc_;
  const Rescoring* rescoring_ = nullptr;  // of the candidate at hand
};

}  // namespace sparselets::detail
