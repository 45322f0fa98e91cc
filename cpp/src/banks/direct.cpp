// Correlation as a matrix product of patches and filters. All windows share one product, so many
// small maps cost what one large map does.
#include "banks/convolver.hpp"
#include "support/parallel.hpp"

namespace sparselets::detail {
namespace {

constexpr int kBlock = kFilterBlock / 2;

class DirectConvolver final : public Convolver {
 public:
  explicit DirectConvolver(const FilterView& filters)
      : Convolver(filters,
                  {kernels().direct_vectors * kernels().lanes, kernels().lanes, filters.size()}) {}

  void scan(const Scan& scan, const Sink& sink) const override;

 private:
  void pack(int first, int count, float* out) const override;
  std::vector<PatchView> patches_of(const Scan& scan, std::vector<Buffer<>>& copies) const;
};

void DirectConvolver::pack(int first, int count, float* out) const {
  const std::ptrdiff_t size = filters_.size(), width = round_up(count, packing_.lanes);
  const float* weights = filters_.weights + first * size;
  for (std::ptrdiff_t i = 0; i < size; ++i) {
    for (int n = 0; n < width; ++n) out[i * width + n] = n < count ? weights[n * size + i] : 0;
  }
}

std::vector<PatchView> DirectConvolver::patches_of(const Scan& scan,
                                                   std::vector<Buffer<>>& copies) const {
  const BankShape& s = filters_.shape;
  std::vector<PatchView> patches(scan.offsets().back());
  auto patch = patches.begin();
  for (std::size_t w = 0; w < scan.windows.size(); ++w) {
    const Rect& r = scan.windows[w].positions;
    if (r.empty()) continue;
    const FeatureView in = window_cells(scan.windows[w], s, r.read_by(s.rows, s.cols), scan.padding,
                                        s.channels, copies[w]);
    for (int y = 0; y < r.rows(); ++y) {
      for (int x = 0; x < r.cols(); ++x) *patch++ = {in.at(y, x), in.row_stride};
    }
  }
  return patches;
}

void DirectConvolver::scan(const Scan& scan, const Sink& sink) const {
  const Kernels& k = kernels();
  const BankShape& s = filters_.shape;
  std::vector<Buffer<>> copies(scan.windows.size());
  const std::vector<PatchView> patches = patches_of(scan, copies);
  const int total = int(patches.size());
  const int passes = std::max(ceil_div(total, kDirectPositions), 1);
  const int step = round_up(ceil_div(total, passes), 16);
  const std::ptrdiff_t stride = plane_stride(total);
  float* planes = reserve_planes(kBlock * stride);
  for (int filter = scan.first; filter < scan.last; filter += kBlock) {
    const int block = std::min(kBlock, scan.last - filter);
    if (!scan.wants(filter, filter + block)) continue;
    const float* panels = packed(filter, block);
    for (int at = 0; at < total; at += step) {
      checkpoint();
      for (int n = 0; n < block; n += packing_.width) {
        const int vectors = ceil_div(std::min(packing_.width, block - n), k.lanes);
        k.direct({&patches[at], std::min(step, total - at), s.rows, s.cols * s.channels,
                  panels + n * packing_.words, vectors, planes + n * stride + at, stride,
                  filters_.bias + filter + n});
      }
    }
    sink.floats({planes, stride, filter, block});
  }
}

}  // namespace

std::unique_ptr<Convolver> direct_convolver(const FilterView& filters) {
  return std::make_unique<DirectConvolver>(filters);
}

}  // namespace sparselets::detail
