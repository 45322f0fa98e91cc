// Single responses of the original filters, for the candidates of one tile.
#pragma once

#include "detection/plan/search.hpp"

namespace sparselets::detail {

class TileResponses {
 public:
  // `around` bounds the start positions that will be asked about.
  TileResponses(const Search& s, const Tile& own, const Rect& around);

  // Responses at columns [x0, x1) of row y, `depth` octaves below the tile.
  void respond(int filter, int depth, int y, int x0, int x1, float* out);

  // Appends the features of some cells, with padding where they lie outside the level.
  void copy_features(int depth, const Rect& cells, std::vector<float>& out);

  // At least the level's features inside `read`.
  const LevelPart& features(int depth, const Rect& read);

  // The cells that the tile's candidates are likely to read.
  Rect likely(int depth) const;

  int level(int depth) const { return search.level(tile, depth); }
  Rect extent(int depth) const { return search.pyramid->extent(level(depth)); }

  const Search& search;
  const Tile& tile;
  std::size_t work = 0;  // in single responses, or what costs as much

 private:
  // Up to 16 neighbouring responses of one filter.
  struct CacheLine {
    std::uint64_t key;
    std::uint32_t owner, known;
    float values[16];
  };

  void compute(const FilterPlan& filter, int depth, int y, int x0, int x1, float* out);

  Rect around_;
  LevelPart features_[kMaxDepth + 1] = {};
  Buffer<> memory_[kMaxDepth + 1];
  std::ptrdiff_t computed_[kMaxDepth + 1] = {};  // cells
  CacheLine* lines_;
  std::uint32_t owner_;
};

}  // namespace sparselets::detail
