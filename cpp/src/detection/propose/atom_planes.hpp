// The responses of nested atoms on one tile, and their mixes, as planes of bytes.
#pragma once

#include "detection/rescore/responses.hpp"

namespace sparselets::detail {

// A plane holds one phase of the positions, row after row without gaps. Reads that run off a row's
// end meet the next row's padding, or columns that nothing uses; rows of zeros lie above and below.
class AtomPlanes {
 public:
  // Forgets the last tile, but keeps the memory.
  void reset(const AtomSource& source, const NestedAtoms& atoms);

  // Asks for a mix's responses at some positions of the level, and at moves of `reach` from them.
  void need(const AtomMix& mix, const Rect& anchors, int reach);

  void compute(TileResponses& features);

  // Makes rows [first, first + mix.most_rows) of the mix ready, or all that it has from `first`.
  // Returns whether that took any work.
  bool mix_rows(const AtomMix& mix, int first);

  // The first phase of a row that is ready. Phases are by row, then by column.
  const std::uint8_t* responses(int row) const { return plane((row - first_row_) * phases()); }

  // For each of a rule's rows: a plane for each phase of the columns, then one more.
  std::uint8_t* scratch(int row) const {
    return plane(cached_rows_ * phases() + row % most_rows_ * (step_ + 1));
  }

  int step() const { return step_; }
  std::ptrdiff_t index(int y, int x) const { return (y - live.y0) * stride + (x - live.x0); }

  Rect live;  // the positions that see the level, in units of the step
  std::ptrdiff_t stride = 0, size = 0, plane_stride = 0;

 private:
  int phases() const { return step_ * step_; }
  std::uint8_t* plane(int number) const { return mixed_.data() + guard_ + number * plane_stride; }
  void lay_out(const Rect& extent);
  void project(TileResponses& features);
  std::ptrdiff_t cell_offset(int y, int x) const;
  void fold(const AtomFamily& family, int phase_x);
  void correlate(int family, int phase);

  // Atoms' responses are kept by phase, chunk, slot and position.
  std::ptrdiff_t chunk_stride(int phase) const;

  const NestedAtoms* atoms_ = nullptr;
  int octaves_ = 0, step_ = 1;
  Rect needed_;
  int reach_ = 0, most_rows_ = 0;
  std::vector<int> atoms_by_phase_;

  std::ptrdiff_t channel_stride_ = 0, guard_ = 0;
  std::vector<std::ptrdiff_t> phase_starts_, offsets_;
  std::vector<const float*> cells_;
  Buffer<std::uint8_t> channels_, folded_, responses_, mixed_;

  const AtomMix* cached_ = nullptr;
  int first_row_ = 0, cached_rows_ = 0;
};

}  // namespace sparselets::detail
