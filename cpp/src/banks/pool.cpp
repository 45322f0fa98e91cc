// The best response in each region of some maps.
#include <limits>
#include <mutex>

#include "banks/jobs.hpp"
#include "support/check.hpp"

namespace sparselets::detail {

void pool_maps(const Bank& bank, const std::vector<FeatureView>& maps, float* out, int grid_rows,
               int grid_cols, const std::vector<int>& groups, const Arithmetic& arithmetic,
               Padding padding) {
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
  const BankInput input(bank.shape(), maps, {padding});
  ScanJobs(bank.scanner(), input, arithmetic).run_balanced([&](const ScanJob& job) {
    std::vector<PoolCell> cells;
    for (std::size_t w = 0; w < job.maps.size(); ++w) {
      const Rect &r = job.scan.windows[w].positions, &all = input.responses()[job.maps[w]];
      const std::int64_t rows = all.rows(), cols = all.cols();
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

}  // namespace sparselets::detail
