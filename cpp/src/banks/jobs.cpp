#include "banks/jobs.hpp"

#include "sparselets/runtime.hpp"
#include "support/buffer.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

// Windows span whole rows where they can: their responses are then copied out in one piece.
constexpr int kWindowPositions = 4096, kLargestWindow = 16384;

constexpr double kLeastSplitWork = 2e7, kSplitGain = 0.85;  // that repay a second plan

Convolution plan_for(const Scanner& scanner, const MapRegions& regions) {
  std::vector<Rect> sizes;
  for (const MapRegion& region : regions) sizes.push_back(region.positions);
  return scanner.plan(sizes);
}

double work_of(const Scanner& scanner, const MapRegions& regions) {
  double positions = 0;
  for (const MapRegion& region : regions) positions += double(region.positions.area());
  return positions * plan_for(scanner, regions).cost;
}

}  // namespace

void ScanJob::add(const Window& window, int map) {
  scan.windows.push_back(window);
  maps.push_back(map);
  offsets.push_back(offsets.back() + window.positions.area());
}

MapPlace ScanJob::place(std::ptrdiff_t position) const {
  const auto w = std::upper_bound(offsets.begin(), offsets.end(), position) - offsets.begin() - 1;
  const Rect& r = scan.windows[w].positions;
  const int inside = int(position - offsets[w]);
  return {maps[w], r.y0 + inside / r.cols(), r.x0 + inside % r.cols()};
}

const float* ScanJob::scales(const BankInput& input) const {
  if (!input.normalized()) return nullptr;
  thread_local Buffer<> memory;
  float* out = memory.reserve(positions());
  each_row([&](std::ptrdiff_t at, MapPlace place, int count) {
    std::copy_n(input.scales(place), count, out + at);
  });
  return out;
}

MapRegions whole_maps(const BankInput& input) {
  MapRegions regions;
  for (const Rect& all : input.responses()) regions.push_back({int(regions.size()), all});
  return regions;
}

ScanJobs::ScanJobs(const Scanner& scanner, const BankInput& input, const MapRegions& regions,
                   const Arithmetic& arithmetic)
    : scanner_(scanner) {
  const Convolution planned = plan_for(scanner, regions);
  const bool shorts = arithmetic.precision() == Precision::kInt16;
  const ConvolutionPlan plan = shorts ? scanner.usual_plan(Precision::kInt16) : planned.plan;
  const Rect grain = plan.grain(scanner.shape);
  cost_ = planned.cost;
  capacity_ = plan.job_positions(scanner.shape);
  whole_.scan.last = scanner.shape.count;
  whole_.scan.arithmetic = arithmetic;
  whole_.scan.plan = plan;
  const double largest =
      scanner.shape.channels > 16 ? capacity_ : std::max<double>(capacity_, kLargestWindow);
  const int widest = std::max(int(largest / double(grain.area())), 1) * grain.cols();
  for (const auto& [map, positions] : regions) {
    if (positions.empty()) continue;
    const int pieces = ceil_div(positions.cols(), widest);
    const int cols = round_up(ceil_div(positions.cols(), pieces), grain.cols());
    const int rows = std::max(kWindowPositions / cols / grain.rows(), 1) * grain.rows();
    for (const Rect& r : positions.split(rows, cols)) {
      whole_.add({input.maps()[map], r}, map);
      sizes_.push_back(double(round_up(r.rows(), grain.rows())) * round_up(r.cols(), grain.cols()));
    }
  }
}

void ScanJobs::run(const std::vector<Share>& shares, bool sliced, const Work& work) const {
  scanner_.prepare(whole_.scan.arithmetic, whole_.scan.plan);
  const int count = scanner_.shape.count;
  const int slices =
      sliced && scanner_.divisible() ? ceil_div(num_threads(), int(shares.size())) : 1;
  const int slice = round_up(ceil_div(count, slices), kFilterBlock);
  parallel_for(shares.size() * slices, [&](std::size_t task) {
    const Share& share = shares[task / slices];
    ScanJob job;
    job.scan.first = int(task % slices) * slice;
    job.scan.last = std::min(job.scan.first + slice, count);
    job.scan.arithmetic = whole_.scan.arithmetic;
    job.scan.plan = whole_.scan.plan;
    job.first_position = whole_.offsets[share.front()];
    for (const std::size_t i : share) job.add(whole_.scan.windows[i], whole_.maps[i]);
    if (job.scan.first < count) work(job);
  });
}

void ScanJobs::run_balanced(const Work& work) const {
  if (!sizes_.empty()) run(share_out(sizes_, capacity_), true, work);
}

void ScanJobs::run_in_order(bool sliced, const Work& work) const {
  std::vector<Share> shares;
  double filled = capacity_;  // so that the first window starts a job
  for (std::size_t i = 0; i < sizes_.size(); ++i) {
    if (filled + sizes_[i] / 2 > capacity_) {
      shares.emplace_back();
      filled = 0;
    }
    shares.back().push_back(i);
    filled += sizes_[i];
  }
  if (!shares.empty()) run(shares, sliced, work);
}

std::vector<MapRegions> split_off_rims(const Scanner& scanner, const BankInput& input) {
  const MapRegions maps = whole_maps(input);
  std::vector<MapRegions> best = {maps};
  double least = kSplitGain * work_of(scanner, maps);
  if (least < kLeastSplitWork) return best;
  for (const Rect& grain : square_grains(scanner.shape)) {
    MapRegions cores, rims, bottoms;
    for (const auto& [map, all] : maps) {
      const int rows = all.rows() / grain.rows() * grain.rows();
      const int cols = all.cols() / grain.cols() * grain.cols();
      cores.push_back({map, {0, 0, rows, cols}});
      rims.push_back({map, {0, cols, rows, all.x1}});
      bottoms.push_back({map, {rows, 0, all.y1, all.x1}});
    }
    // The planner counts neighbours of one size together.
    rims.insert(rims.end(), bottoms.begin(), bottoms.end());
    const double work = work_of(scanner, cores) + work_of(scanner, rims);
    if (work >= least) continue;
    least = work;
    best = {cores, rims};
  }
  return best;
}

}  // namespace sparselets::detail
