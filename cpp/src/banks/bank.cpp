// The public face of a bank: it checks its arguments and hands the work on.
#include "sparselets/bank.hpp"

#include <cstring>

#include "banks/filters.hpp"
#include "banks/jobs.hpp"
#include "banks/limits.hpp"
#include "banks/search.hpp"
#include "support/check.hpp"
#include "support/table.hpp"

namespace sparselets {
namespace {

using namespace detail;

void check_filters(const BankShape& s, const float* weights) {
  check_bank_shape(s.count, s.rows, s.cols, s.channels);
  require_finite(weights, std::ptrdiff_t{s.count} * s.rows * s.cols * s.channels, "the filters");
}

Bank read_exact(const Arrays& arrays, const std::string& prefix) {
  const Table<float> weights(arrays, prefix + "weights", {-1, -1, -1, -1});
  const BankShape shape{weights.size(0), weights.size(1), weights.size(2), weights.size(3)};
  const Table<float> bias(arrays, prefix + "bias", {shape.count});
  return Bank::exact(shape, weights.data(), bias.data());
}

Bank read_sparselets(const Arrays& arrays, const std::string& prefix) {
  const Table<float> atoms(arrays, prefix + "dictionary", {-1, -1, -1, -1});
  const Table<float> bias(arrays, prefix + "bias", {-1});
  const Table<std::int32_t> starts(arrays, prefix + "indptr", {bias.size() + std::int64_t{1}});
  require(starts[bias.size()] >= 0, "the activations' row starts must rise from 0");
  const Table<std::int32_t> columns(arrays, prefix + "indices", {starts[bias.size()]});
  const Table<float> values(arrays, prefix + "data", {columns.size()});
  return Bank::sparselet({atoms.size(0), atoms.size(1), atoms.size(2), atoms.size(3)}, atoms.data(),
                         {bias.size(), starts.data(), columns.data(), values.data()}, bias.data());
}

// Copies one window of some planes to its place among a map's responses.
void copy_window(const Planes& planes, std::ptrdiff_t offset, const Rect& r, const BankInput& input,
                 int map, float* out) {
  const Rect& all = input.responses()[map];
  const bool whole_rows = r.cols() == all.cols();
  const std::ptrdiff_t run = whole_rows ? r.area() : r.cols(), area = all.area();
  const int rows = whole_rows ? 1 : r.rows();
  float* corner = out + input.index({map, r.y0, r.x0});
  if (r.area() == 1 && !input.normalized()) {
    const float* from = planes.data + offset;
    for (int n = 0; n < planes.count; ++n)
      corner[(planes.first + n) * area] = from[n * planes.stride];
    return;
  }
  for (int n = planes.first; n < planes.first + planes.count; ++n) {
    for (int y = 0; y < rows; ++y) {
      const float* from = planes.of(n) + offset + y * run;
      float* to = corner + n * area + std::ptrdiff_t{y} * all.cols();
      if (input.normalized()) {
        const float* scales = input.scales({map, r.y0 + y, r.x0});
        for (std::ptrdiff_t i = 0; i < run; ++i) {
          to[i] = std::min(std::max(from[i] * scales[i], -1.0f), 1.0f);
        }
      } else {
        std::memcpy(to, from, run * sizeof(float));
      }
    }
  }
}

}  // namespace

Bank Bank::exact(BankShape shape, const float* weights, const float* bias) {
  check_filters(shape, weights);
  if (bias) require_finite(bias, shape.count, "the biases");
  return Bank(std::make_shared<BankFilters>(std::make_shared<ExactScanner>(shape, weights, bias),
                                            nullptr, true));
}

Bank Bank::sparselet(BankShape atom_shape, const float* atoms, CsrView activations,
                     const float* bias) {
  check_filters(atom_shape, atoms);
  require(activations.rows > 0 && activations.rows <= kMaxFilters, "a bank holds from 1 to ",
          kMaxFilters, " filters, got ", activations.rows);
  if (bias) require_finite(bias, activations.rows, "the biases");
  const auto scanner = std::make_shared<SparseScanner>(atom_shape, atoms, activations, bias);
  return Bank(std::make_shared<BankFilters>(nullptr, scanner, false));
}

Bank Bank::with_originals(const Bank& originals, bool scans_originals) const {
  require(filters_->sparselets && originals.filters_->exact,
          "originals are an exact bank, and go with a sparselet bank");
  const BankShape a = shape(), b = originals.shape();
  require(a.count == b.count && a.rows == b.rows && a.cols == b.cols && a.channels == b.channels,
          "the originals differ in shape from the sparselets' filters");
  return Bank(std::make_shared<BankFilters>(originals.filters_->exact, filters_->sparselets,
                                            scans_originals));
}

Bank Bank::from_arrays(const Arrays& arrays, const std::string& prefix) {
  if (!arrays.count(prefix + "dictionary")) return read_exact(arrays, prefix);
  const Bank sparselets = read_sparselets(arrays, prefix);
  if (!arrays.count(prefix + "original_weights")) return sparselets;
  const Table<std::int32_t> scans_originals(arrays, prefix + "scans_originals", {});
  return sparselets.with_originals(read_exact(arrays, prefix + "original_"), scans_originals[0]);
}

Bank Bank::load(const std::string& path) {
  return load_model(path, [](const Arrays& arrays) { return from_arrays(arrays); });
}

const Scanner& Bank::scanner() const { return filters_->scanner(); }

const BankFilters& Bank::filters(const BankOptions& options) const {
  return options.normalize ? filters_->normalized() : *filters_;
}

BankShape Bank::shape() const { return scanner().shape; }

int Bank::response_rows(const FeatureView& map, Padding padding) const {
  return response_size(shape(), map, padding).rows();
}

int Bank::response_cols(const FeatureView& map, Padding padding) const {
  return response_size(shape(), map, padding).cols();
}

void Bank::correlate(const std::vector<FeatureView>& maps, const std::vector<float*>& out,
                     const BankOptions& options) const {
  require(out.size() == maps.size(), "correlate needs one output for each map");
  const BankInput input(shape(), maps, options);
  const Scanner& scanner = filters(options).scanner();
  const auto respond = [&](const ScanJob& job) {
    const auto copy = [&](const Planes& planes) {
      for (std::size_t w = 0; w < job.maps.size(); ++w) {
        const int map = job.maps[w];
        copy_window(planes, job.offsets[w], job.scan.windows[w].positions, input, map, out[map]);
      }
    };
    scanner.scan(job.scan, {copy});
  };
  for (const MapRegions& regions : split_off_rims(scanner, input)) {
    ScanJobs(scanner, input, regions).run_balanced(respond);
  }
}

void Bank::max_pool(const std::vector<FeatureView>& maps, float* out, int grid_rows, int grid_cols,
                    const std::vector<int>& groups, Padding padding) const {
  pool_maps(*this, maps, out, grid_rows, grid_cols, groups, {}, padding);
}

std::vector<Peak> Bank::peaks(const std::vector<FeatureView>& maps,
                              const BankOptions& options) const {
  if (options.work) *options.work = 1;
  const BankFilters& all = filters(options);
  return find_peaks(all.exact ? *all.exact : all.scanner(), BankInput(shape(), maps, options));
}

void Bank::top_k(const std::vector<FeatureView>& maps, int k, const std::vector<TopK>& out,
                 const BankOptions& options) const {
  require(k >= 1 && k <= shape().count, "k must be from 1 to the ", shape().count, " filters, got ",
          k);
  require(out.size() == maps.size(), "top_k needs one output for each map");
  const double work = find_top_k(filters(options), BankInput(shape(), maps, options), k, out);
  if (options.work) *options.work = work;
}

}  // namespace sparselets
