// A filter's best move among a few neighbouring ones, with its original filter in 8 bits.
#pragma once

#include <optional>

#include "detection/moves.hpp"

namespace sparselets::detail {

// A thread has one in use at a time, whose memory the next takes over.
class Discs {
 public:
  explicit Discs(TileResponses& responses) : responses_(responses) {}

  // Within `radius` of the query's first place. Nothing if that is far from the tile.
  std::optional<double> best(const MoveQuery& query, int radius);

 private:
  ByteFeatures& bytes(int depth);

  TileResponses& responses_;
  ByteFeatures* bytes_[kMaxDepth + 1] = {};
};

}  // namespace sparselets::detail
