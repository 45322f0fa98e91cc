// A way to correlate a bank's filters exactly.
#pragma once

#include "kernels/kernels.hpp"
#include "sparselets/bank.hpp"
#include "support/rect.hpp"

namespace sparselets::detail {

enum class Method {
  kDirect,           // a matrix product: small filters or few positions
  kFourierByFilter,  // square tiles of 8 to 32 cells, a filter in each lane: many small filters
  kFourierByCell,    // tiles of up to 512 cells, their cells in the lanes: few or large filters
};

// Tiles that meet a filter's spectrum together.
inline constexpr int kByFilterBatch = 24, kByCellBatch = 4;

struct ConvolutionPlan {
  Method method = Method::kDirect;
  TileSize tile = {0, 0};

  // The positions that one tile gives.
  Rect grain(const BankShape& shape) const {
    if (method == Method::kDirect) return {0, 0, 1, 1};
    return {0, 0, tile.rows - shape.rows + 1, tile.cols - shape.cols + 1};
  }

  // About how many a thread scans at once. With many channels, several tiles must share the
  // reading of the filters.
  double job_positions(const BankShape& shape) const {
    const int tiles = shape.channels < 4 ? 1 : kByCellBatch;
    return std::max(6144.0, double(tiles * grain(shape).area()));
  }

  bool operator==(const ConvolutionPlan& other) const {
    return method == other.method && tile.rows == other.tile.rows && tile.cols == other.tile.cols;
  }
};

// Filters are kept in the form that a plan reads up to this size. Past it, each job makes that form
// again, a few filters at a time.
inline constexpr double kMaxPackedBytes = 2e9;

}  // namespace sparselets::detail
