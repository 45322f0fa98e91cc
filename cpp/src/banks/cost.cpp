#include "banks/cost.hpp"

#include <cmath>

namespace sparselets::detail {
namespace {

constexpr double kOutputCost = 10;  // storing or pooling a mixed response
constexpr int kLanes = 16;

struct SquareTile {
  int side, frequencies;
  double forward, inverse;  // the cost of one transform

  ConvolutionPlan plan() const { return {Method::kFourierByFilter, {side, side}}; }
};

constexpr SquareTile kSquareTiles[] = {{8, kFrequencies<8>, 2000, 2000},
                                       {16, kFrequencies<16>, 9000, 5500},
                                       {32, kFrequencies<32>, 42000, 28000}};

// Of reading `floats` once: each costs more as they outgrow one cache after another.
double read_cost(double floats) {
  return floats * std::clamp(2.2 * std::log2(floats / 2e5), 0.5, 17.0);
}

// Reading and arithmetic overlap, but not fully.
double overlapped(double arithmetic, double reading) {
  return std::max(arithmetic, reading) + 0.65 * std::min(arithmetic, reading);
}

// Of making `floats` of spectra: in each job if they are not kept, otherwise once for many calls,
// where a small gain in speed is not worth gigabytes.
double packing_cost(double floats, double jobs) {
  return 4 * floats > kMaxPackedBytes ? 30 * floats * jobs : floats * (1 + floats / 2.5e7);
}

// Maps of one size are counted together, so that planning a large batch costs little.
class Workload {
 public:
  explicit Workload(const std::vector<Rect>& responses) {
    for (const Rect& size : responses) {
      if (size.empty()) continue;
      if (runs_.empty() || runs_.back().rows != size.rows() || runs_.back().cols != size.cols()) {
        runs_.push_back({size.rows(), size.cols(), 0});
      }
      ++runs_.back().count;
      largest_ = largest_ | Rect{0, 0, size.rows(), size.cols()};
    }
  }

  double tiles(const Rect& grain) const {
    double count = 0;
    for (const Run& run : runs_) {
      count += run.count * ceil_div(run.rows, grain.rows()) * ceil_div(run.cols, grain.cols());
    }
    return count;
  }
  double positions() const { return tiles({0, 0, 1, 1}); }
  const Rect& largest() const { return largest_; }

 private:
  struct Run {
    int rows, cols;
    double count;
  };
  std::vector<Run> runs_;
  Rect largest_;
};

double jobs_of(const BankShape& s, const ConvolutionPlan& plan, double tiles) {
  return std::ceil(tiles * double(plan.grain(s).area()) / plan.job_positions(s));
}

double direct_cost(const BankShape& s, double positions) {
  const double lanes = round_up(s.count, kLanes), depth = double(s.rows) * s.cols * s.channels;
  return overlapped(positions * lanes * (1.03 * depth + 10),
                    jobs_of(s, {}, positions) * read_cost(lanes * depth));
}

double by_filter_cost(const BankShape& s, const SquareTile& tile, double tiles, double jobs,
                      Precision precision) {
  const double lanes = round_up(s.count, kLanes);
  const double narrowing = precision == Precision::kInt16 ? 0.6 : 1;
  const double spectra = 2.0 * tile.frequencies * s.channels * lanes * narrowing;
  const double batches = std::max(jobs, std::round(tiles / kByFilterBatch));
  const double product = overlapped(1.5 * spectra * tiles, batches * read_cost(spectra));
  const double transforms = round_up(s.channels, kLanes) * tile.forward + lanes * tile.inverse;
  return product + tiles * transforms + packing_cost(spectra, jobs);
}

double by_cell_cost(const BankShape& s, TileSize tile, double tiles, double jobs) {
  const double cells = double(tile.rows) * tile.cols;
  const double spectra = cells * s.channels * s.count;
  const double batches = std::max(jobs, std::ceil(tiles / kByCellBatch));
  const double product = overlapped(2.5 * spectra * tiles, batches * read_cost(spectra));
  const double transform = cells * (15 + 0.12 * std::sqrt(cells));
  return product + tiles * transform * (1.15 * s.channels + s.count) + packing_cost(spectra, jobs);
}

// The responses of the levels of a photograph's pyramid, or of a larger one under large filters.
std::vector<Rect> typical_responses(const BankShape& s) {
  std::vector<Rect> levels;
  double scale = std::max(std::max(s.rows, s.cols) / 16.0, 1.0);
  for (int level = 0; level < 24; ++level) {
    levels.push_back({0, 0, int(84 * scale), int(112 * scale)});
    scale *= 0.933;
  }
  return levels;
}

}  // namespace

Convolution plan_convolution(const BankShape& s, const std::vector<Rect>& responses,
                             Precision precision) {
  const Workload work(responses);
  const double positions = work.positions();
  if (positions == 0) return {};
  Convolution best{{}, direct_cost(s, positions) / positions};
  const auto consider = [&](const ConvolutionPlan& plan, const auto& cost) {
    const Rect grain = plan.grain(s);
    if (grain.empty()) return;
    const double tiles = work.tiles(grain);
    const double each = cost(tiles, jobs_of(s, plan, tiles)) / positions;
    if (each < best.cost) best = {plan, each};
  };
  for (const SquareTile& tile : kSquareTiles) {
    consider(tile.plan(), [&](double tiles, double jobs) {
      return by_filter_cost(s, tile, tiles, jobs, precision);
    });
  }
  const Rect cells = work.largest().read_by(s.rows, s.cols);
  for (int rows = 32; rows <= std::clamp(2 * cells.rows() - 1, 32, kMaxTileSide); rows *= 2) {
    for (int cols = 16; cols <= std::clamp(2 * cells.cols() - 1, 16, kMaxTileSide); cols *= 2) {
      consider({Method::kFourierByCell, {rows, cols}}, [&](double tiles, double jobs) {
        return by_cell_cost(s, {rows, cols}, tiles, jobs);
      });
    }
  }
  return best;
}

Convolution plan_convolution(const BankShape& shape, Precision precision) {
  return plan_convolution(shape, typical_responses(shape), precision);
}

std::vector<Rect> square_grains(const BankShape& shape) {
  std::vector<Rect> grains;
  for (const SquareTile& tile : kSquareTiles) {
    const Rect grain = tile.plan().grain(shape);
    if (!grain.empty()) grains.push_back(grain);
  }
  return grains;
}

double activation_cost(Precision precision) { return precision == Precision::kInt16 ? 1.1 : 2.0; }

double sparselet_cost(const BankShape& s, int atoms, double nonzeros, Precision precision) {
  const double convolution = plan_convolution({atoms, s.rows, s.cols, s.channels}).cost;
  const double product = s.count * nonzeros * activation_cost(precision);
  return convolution + product + kOutputCost * (atoms + s.count);
}

double proposal_cost(int filters, int atoms) {
  return round_up(filters, kByteGroup) * (0.3 * atoms + 14) + 30.0 * atoms;
}

double rescoring_cost(const BankShape& s) {
  const int run = s.cols * s.channels;
  return 1500 + s.rows * (run < kLanes ? 64.0 * run : 4.0 * round_up(run, kLanes));
}

}  // namespace sparselets::detail
