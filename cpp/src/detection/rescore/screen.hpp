// The screen rules out most proposals at a fraction of the cost of their scores. It tries the
// original filters in 8 bits, and only at the few moves around a likely one.
#pragma once

#include "detection/rescore/parse.hpp"

namespace sparselets::detail {

// A thread has one in use at a time, whose memory the next takes over.
class Screen final : MoveSource {
 public:
  explicit Screen(TileResponses& own) : responses(own), parser_(own.search, own.tile, *this) {}

  // The best score within `radius` of the query's first place. NaN if that is far from the tile.
  double best_in_disc(const MoveQuery& query, int radius);

  // What a sparselet scan's candidate seldom exceeds. Its parts have no known places, so they try
  // the moves around their cheapest.
  double bound(const Candidate& candidate);

  TileResponses& responses;

 private:
  // A rectangle of a level and its padding, whose cells are converted in blocks when first read.
  struct Bytes {
    Rect rect;
    Buffer<std::uint8_t> memory;
    std::vector<char> converted;  // by block

    std::ptrdiff_t stride() const { return std::ptrdiff_t{rect.cols()} * kCellChannels; }
    std::uint8_t* at(int y, int x) const {
      return memory.data() + (y - rect.y0) * stride() + (x - rect.x0) * kCellChannels;
    }
  };

  // With these cells converted. Null if they lie outside the rectangle.
  const Bytes* bytes(int depth, const Rect& cells);
  void convert(int depth, const Rect& block);
  Scored best_move(const MoveQuery& query) override;

  Bytes* bytes_[kMaxDepth + 1] = {};
  Parser parser_;
  int radius_ = 0;  // of the class at hand
};

}  // namespace sparselets::detail
