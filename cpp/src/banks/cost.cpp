#include "banks/cost.hpp"

#include "kernels/kernels.hpp"
#include "support/rect.hpp"

namespace sparselets::detail {
namespace {

constexpr double kMaxSpectraBytes = 4e9;
constexpr double kOutputCost = 10;  // storing or pooling a mixed response
constexpr int kLanes = 16;

struct TileOption {
  int side, frequencies;
  double transform;  // the cost of one
  double overhang;   // of the tiles on typical pyramids
};

constexpr TileOption kTiles[] = {{16, kFrequencies<16>, 5500, 1.3},
                                 {32, kFrequencies<32>, 28000, 2}};

}  // namespace

Convolution plan_convolution(const BankShape& s) {
  const double lanes = round_up(s.count, kLanes);
  Convolution best{0, lanes * s.rows * s.cols * s.channels};
  for (const TileOption& tile : kTiles) {
    const double spectra_bytes = 8.0 * tile.frequencies * s.channels * s.count;
    if (std::max(s.rows, s.cols) > tile.side || spectra_bytes > kMaxSpectraBytes) continue;
    const double product = 3.0 * tile.frequencies * s.channels;
    const double per_tile = lanes * (product + tile.transform) + s.channels * tile.transform;
    const int positions = (tile.side - s.rows + 1) * (tile.side - s.cols + 1);
    const double cost = per_tile * tile.overhang / positions;
    if (cost < best.cost) best = {tile.side, cost};
  }
  return best;
}

double activation_cost(Precision precision) { return precision == Precision::kInt16 ? 1.1 : 2.0; }

double sparselet_cost(const BankShape& s, int atoms, double nonzeros, Precision precision) {
  const double convolution = plan_convolution({atoms, s.rows, s.cols, s.channels}).cost;
  const double product = s.count * nonzeros * activation_cost(precision);
  return convolution + product + kOutputCost * (atoms + s.count);
}

}  // namespace sparselets::detail
