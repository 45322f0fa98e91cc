// Checks a bank's inputs and shares its work out among threads.
#include "sparselets/bank.hpp"

#include <cstring>
#include <limits>
#include <mutex>

#include "banks/exact.hpp"
#include "banks/limits.hpp"
#include "banks/sparse.hpp"
#include "sparselets/runtime.hpp"
#include "support/check.hpp"
#include "support/parallel.hpp"
#include "support/table.hpp"

namespace sparselets {
namespace {

using namespace detail;

constexpr int kWindowPositions = 4096, kWindowCols = 256;
constexpr double kJobPositions = 6144;

void check_filters(const BankShape& s, const float* weights) {
  check_bank_shape(s.count, s.rows, s.cols, s.channels);
  require_finite(weights, std::ptrdiff_t{s.count} * s.rows * s.cols * s.channels, "the filters");
}

void check_map(const BankShape& s, const FeatureView& map) {
  require(map.channels == s.channels, "features of shape (", map.rows, ", ", map.cols, ", ",
          map.channels, ") and filters of shape (", s.count, ", ", s.rows, ", ", s.cols, ", ",
          s.channels, ") have different channel counts");
  require(map.rows >= 0 && map.cols >= 0, "a feature map has a negative size");
  // One NaN would spread over its whole Fourier tile.
  for (int y = 0; y < map.rows; ++y) {
    require_finite(map.at(y, 0), std::ptrdiff_t{map.cols} * map.channels, "the features");
  }
}

struct Job {
  Scan scan;
  std::vector<std::size_t> maps;  // that each window lies in
};

// Calls work(job) on all threads until every filter has met every position.
template <class Work>
void for_each_job(const Bank& bank, const std::vector<FeatureView>& maps,
                  const Arithmetic& arithmetic, Work work) {
  const Scanner& scanner = bank.scanner();
  const Rect grain = scanner.grain();
  Job all;
  std::vector<double> costs;
  for (std::size_t i = 0; i < maps.size(); ++i) {
    const Rect positions{0, 0, bank.response_rows(maps[i]), bank.response_cols(maps[i])};
    if (positions.empty()) continue;
    const int cols = round_up(std::min(positions.cols(), kWindowCols), grain.cols());
    for (const Rect& r : positions.split(round_up(kWindowPositions / cols, grain.rows()), cols)) {
      all.scan.windows.push_back({maps[i], r});
      all.maps.push_back(i);
      costs.push_back(double(round_up(r.rows(), grain.rows())) * round_up(r.cols(), grain.cols()));
    }
  }
  parallel_for(maps.size(), [&](std::size_t i) { check_map(scanner.shape, maps[i]); });
  if (costs.empty()) return;
  scanner.prepare(arithmetic);

  const auto shares = share_out(costs, kJobPositions);
  const int count = scanner.shape.count;
  const int slices = scanner.divisible() ? ceil_div(num_threads(), int(shares.size())) : 1;
  const int slice = round_up(ceil_div(count, slices), kFilterBlock);
  parallel_for(shares.size() * slices, [&](std::size_t task) {
    Job job;
    job.scan.arithmetic = arithmetic;
    job.scan.first = int(task % slices) * slice;
    job.scan.last = std::min(job.scan.first + slice, count);
    for (const std::size_t i : shares[task / slices]) {
      job.scan.windows.push_back(all.scan.windows[i]);
      job.maps.push_back(all.maps[i]);
    }
    if (job.scan.first < count) work(job);
  });
}

}  // namespace

Bank Bank::exact(BankShape shape, const float* weights, const float* bias) {
  check_filters(shape, weights);
  if (bias) require_finite(bias, shape.count, "the biases");
  return Bank(std::make_shared<ExactScanner>(shape, weights, bias));
}

Bank Bank::sparselet(BankShape atom_shape, const float* atoms, CsrView activations,
                     const float* bias) {
  check_filters(atom_shape, atoms);
  require(activations.rows > 0 && activations.rows <= kMaxFilters, "a bank holds from 1 to ",
          kMaxFilters, " filters, got ", activations.rows);
  if (bias) require_finite(bias, activations.rows, "the biases");
  return Bank(std::make_shared<SparseScanner>(atom_shape, atoms, activations, bias));
}

Bank Bank::from_arrays(const Arrays& arrays, const std::string& prefix) {
  const bool sparse = arrays.count(prefix + "dictionary");
  const Table<float> filters(arrays, prefix + (sparse ? "dictionary" : "weights"),
                             {-1, -1, -1, -1});
  const BankShape shape{filters.size(0), filters.size(1), filters.size(2), filters.size(3)};
  const Table<float> bias(arrays, prefix + "bias", {sparse ? -1 : shape.count});
  if (!sparse) return exact(shape, filters.data(), bias.data());
  const Table<std::int32_t> starts(arrays, prefix + "indptr", {bias.size() + std::int64_t{1}});
  require(starts[bias.size()] >= 0, "the activations' row starts must rise from 0");
  const Table<std::int32_t> columns(arrays, prefix + "indices", {starts[bias.size()]});
  const Table<float> values(arrays, prefix + "data", {columns.size()});
  return sparselet(shape, filters.data(),
                   {bias.size(), starts.data(), columns.data(), values.data()}, bias.data());
}

Bank Bank::load(const std::string& path) { return from_arrays(read_model(path)); }

BankShape Bank::shape() const { return scanner_->shape; }

int Bank::response_rows(const FeatureView& map) const {
  return std::max(map.rows - shape().rows + 1, 0);
}

int Bank::response_cols(const FeatureView& map) const {
  return std::max(map.cols - shape().cols + 1, 0);
}

void Bank::correlate(const std::vector<FeatureView>& maps, const std::vector<float*>& out) const {
  require(out.size() == maps.size(), "correlate needs one output for each map");
  for_each_job(*this, maps, {}, [&](const Job& job) {
    const auto copy = [&](const Planes& planes) {
      for (int filter = planes.first; filter < planes.first + planes.count; ++filter) {
        const float* from = planes.of(filter);
        for (std::size_t w = 0; w < job.maps.size(); ++w) {
          const auto& [map, r] = job.scan.windows[w];
          const std::ptrdiff_t rows = response_rows(map), cols = response_cols(map);
          float* to = out[job.maps[w]] + (filter * rows + r.y0) * cols + r.x0;
          const std::ptrdiff_t run = r.cols() == cols ? r.area() : r.cols();
          for (const float* end = from + r.area(); from < end; from += run, to += cols) {
            std::memcpy(to, from, run * sizeof(float));
          }
        }
      }
    };
    scanner_->scan(job.scan, {copy});
  });
}

void Bank::max_pool(const std::vector<FeatureView>& maps, float* out, int grid_rows, int grid_cols,
                    const std::vector<int>& groups) const {
  pool_maps(*this, maps, out, grid_rows, grid_cols, groups, {});
}

void detail::pool_maps(const Bank& bank, const std::vector<FeatureView>& maps, float* out,
                       int grid_rows, int grid_cols, const std::vector<int>& groups,
                       const Arithmetic& arithmetic) {
  require(std::min(grid_rows, grid_cols) >= 1 && std::max(grid_rows, grid_cols) <= 256,
          "a pooling grid has from 1 to 256 cells a side, got (", grid_rows, ", ", grid_cols, ")");
  require(groups.empty() || groups.size() == maps.size(), "max_pool needs one group for each map");
  std::ptrdiff_t blocks = 1;
  for (const int group : groups) {
    require(group >= 0 && group < 1 << 14, "a group number is out of range: ", group);
    blocks = std::max<std::ptrdiff_t>(blocks, group + 1);
  }
  constexpr float kLowest = -std::numeric_limits<float>::infinity();
  const int grid = grid_rows * grid_cols;
  const std::ptrdiff_t count = bank.shape().count;
  std::fill_n(out, blocks * count * grid, kLowest);

  std::mutex mutex;
  for_each_job(bank, maps, arithmetic, [&](const Job& job) {
    std::vector<PoolCell> cells;
    for (std::size_t w = 0; w < job.maps.size(); ++w) {
      const auto& [map, r] = job.scan.windows[w];
      const std::int64_t rows = bank.response_rows(map), cols = bank.response_cols(map);
      for (int cell = 0; cell < grid; ++cell) {
        // Edges round outwards, so that no cell is empty and a mirrored map gives a mirrored grid.
        const int i = cell / grid_cols, j = cell % grid_cols;
        const Rect part = r & Rect{int(i * rows / grid_rows), int(j * cols / grid_cols),
                                   int(ceil_div<std::int64_t>((i + 1) * rows, grid_rows)),
                                   int(ceil_div<std::int64_t>((j + 1) * cols, grid_cols))};
        if (part.empty()) continue;
        const int group = groups.empty() ? 0 : groups[job.maps[w]];
        cells.push_back({int(w), part.moved(-r.y0, -r.x0), group * grid + cell});
      }
    }
    std::sort(cells.begin(), cells.end(), [](auto& a, auto& b) { return a.slot < b.slot; });
    std::vector<int> slots;  // the job's own, numbered from 0
    for (PoolCell& cell : cells) {
      if (slots.empty() || slots.back() != cell.slot) slots.push_back(cell.slot);
      cell.slot = int(slots.size()) - 1;
    }
    const int filters = job.scan.last - job.scan.first;
    std::vector<float> best(slots.size() * filters, kLowest);
    bank.scanner().pool(job.scan, cells, best.data());

    const std::lock_guard lock(mutex);
    const float* from = best.data();
    for (const int slot : slots) {
      float* to = out + (slot / grid * count + job.scan.first) * grid + slot % grid;
      for (int n = 0; n < filters; ++n, to += grid) *to = std::max(*to, *from++);
    }
  });
}

}  // namespace sparselets
