// Every plan of exact correlation, and so every size of its kernels, against a plain reference.
#include "banks/exact.hpp"
#include "support.hpp"

namespace sparselets::test {
namespace {

using namespace detail;

struct Example {
  BankShape shape;
  int rows, cols;
  Random random = Random();
  Padded<float> weights{shape.count * shape.rows * shape.cols * shape.channels, random, -1, 1};
  Padded<float> bias{shape.count, random, -1, 1};
  Padded<float> cells{rows * cols * shape.channels, random, -1, 1};
  Padded<float> padding{shape.channels, random, -1, 1};

  // Two windows, of which the first reaches outside the map.
  Scan scan(const ConvolutionPlan& plan) const {
    const FeatureView map{cells.data(), rows, cols, shape.channels, cols * shape.channels};
    const Rect most{-1, -2, rows - shape.rows + 2, cols - shape.cols + 1};
    return {{{map, most}, {map, {1, 1, 2, 4}}}, 0, shape.count, padding.data(), nullptr, {}, plan};
  }

  double response(int n, int y, int x) const {
    const float* w = weights.data() + n * shape.rows * shape.cols * shape.channels;
    double sum = bias[n];
    for (int i = y; i < y + shape.rows; ++i) {
      for (int j = x; j < x + shape.cols; ++j) {
        const bool inside = Rect{0, 0, rows, cols}.contains(i, j);
        const float* cell =
            inside ? cells.data() + (i * cols + j) * shape.channels : padding.data();
        for (int c = 0; c < shape.channels; ++c) sum += double(*w++) * cell[c];
      }
    }
    return sum;
  }

  Doubles plane(const Scan& scan, int n) const {
    Doubles values;
    for (const Window& window : scan.windows) {
      for (const Rect& at : window.positions.split(1, 1))
        values.push_back(response(n, at.y0, at.x0));
    }
    return values;
  }
};

template <class Source>
std::vector<std::vector<float>> planes_of(const Source& source, const Scan& scan) {
  std::vector<std::vector<float>> all(scan.last);
  const auto keep = [&](const Planes& planes) {
    for (int n = planes.first; n < planes.first + planes.count; ++n) {
      all[n].assign(planes.of(n), planes.of(n) + scan.offsets().back());
    }
  };
  source.scan(scan, {keep});
  return all;
}

void check_plan(const Example& example, const ConvolutionPlan& plan) {
  const BankShape& s = example.shape;
  INFO("method ", int(plan.method), ", tile ", plan.tile.rows, " x ", plan.tile.cols, ", ", s.count,
       " filters of ", s.channels, " channels");
  const ExactScanner scanner(s, example.weights.data(), example.bias.data());
  Scan scan = example.scan(plan);
  const auto planes = planes_of(scanner, scan);
  for (int n = 0; n < s.count; ++n) check_close(planes[n].data(), example.plane(scan, n), 2e-4);

  // Not one bit depends on the other windows or the other filters.
  std::vector<bool> wanted(s.count);
  wanted.back() = true;
  scan.wanted = &wanted;
  scan.windows.erase(scan.windows.begin());
  const std::vector<float> alone = planes_of(scanner, scan).back();
  CHECK(std::equal(alone.rbegin(), alone.rend(), planes.back().rbegin()));
}

TEST_CASE("direct correlation") {
  for (const int count : {1, 16, 17, 33, 49, 100}) check_plan({{count, 2, 3, 5}, 9, 12}, {});
  for (const int channels : {1, 64, 65, 200}) check_plan({{19, 4, 3, channels}, 6, 8}, {});
  for (const int cols : {5, 6, 7, 8, 9, 10, 11, 12, 150}) check_plan({{20, 1, 1, 3}, 3, cols}, {});
}

TEST_CASE("Fourier tiles with a filter in each lane") {
  for (const int side : {8, 16, 32}) {
    for (const int count : {1, 17, 40}) {
      check_plan({{count, 3, 4, 19}, 20, 35}, {Method::kFourierByFilter, {side, side}});
    }
  }
}

TEST_CASE("Fourier tiles with cells in the lanes") {
  for (int side = 32; side <= kMaxTileSide; side *= 2) {
    check_plan({{2, 3, 2, 1}, side + 5, 20}, {Method::kFourierByCell, {side, 16}});
    check_plan({{2, 2, 3, 3}, 9, side + 5}, {Method::kFourierByCell, {32, side}});
  }
  for (const int count : {1, 2, 3, 4, 5, 11, 70}) {
    check_plan({{count, 5, 4, 4}, 33, 30}, {Method::kFourierByCell, {32, 16}});
  }
  for (const int channels : {2, 16, 31, 32, 36}) {
    check_plan({{3, 4, 4, channels}, 12, 40}, {Method::kFourierByCell, {64, 32}});
  }
}

TEST_CASE("filters too large to keep packed give the same") {
  const Example example{{100, 3, 3, 6}, 10, 20};
  std::vector<float> bias(2 * kFilterBlock);
  const FilterView filters{example.shape, example.weights.data(), bias.data()};
  const std::unique_ptr<Convolver> convolvers[] = {direct_convolver(filters),
                                                   by_filter_convolver(filters, 16, 0),
                                                   by_cell_convolver(filters, {32, 16})};
  for (const auto& convolver : convolvers) {
    convolver->keep_packed(0);
    CHECK(convolver->kept_bytes() == 0);
    const auto afresh = planes_of(*convolver, example.scan({}));
    convolver->keep_packed(1e9);
    CHECK(convolver->kept_bytes() > 0);
    CHECK(afresh == planes_of(*convolver, example.scan({})));
  }
}

TEST_CASE("the planner's cost has no cliff") {
  // On one map alone the cost steps up whenever it takes another row of tiles.
  const std::vector<Rect> responses = {{0, 0, 500, 900}, {0, 0, 700, 700}, {0, 0, 800, 600}};
  double previous = plan_convolution({64, 4, 4, 1}, responses).cost;
  for (int side = 5; side <= kMaxFilterSide; ++side) {
    CAPTURE(side);
    const double cost = plan_convolution({64, side, side, 1}, responses).cost;
    CHECK(cost < 1.8 * previous);
    previous = cost;
  }
  const auto each = [&](int count) { return plan_convolution({count, 6, 6, 32}).cost / count; };
  CHECK(each(200'000) < 1.8 * each(20'000));
}

TEST_CASE("peaks and top_k through the public interface") {
  const Example example{{7, 3, 3, 2}, 12, 14};
  const Bank bank = Bank::exact(example.shape, example.weights.data(), example.bias.data());
  const FeatureView map = example.scan({}).windows[0].map;
  const int rows = bank.response_rows(map), cols = bank.response_cols(map);
  std::vector<float> scores(rows * cols * 2);
  std::vector<std::int32_t> filters(scores.size());
  bank.top_k({map}, 2, {{scores.data(), filters.data()}});
  const std::vector<Peak> peaks = bank.peaks({map});
  for (int n = 0; n < 7; ++n) {
    CHECK(peaks[n].score == doctest::Approx(example.response(n, peaks[n].row, peaks[n].col)));
    for (int p = 0; p < rows * cols; ++p) {
      const double response = example.response(n, p / cols, p % cols);
      CHECK(response <= peaks[n].score + 1e-5);
      CHECK(response <= scores[2 * p + (filters[2 * p] != n)] + 1e-5);
    }
  }
  CHECK_THROWS_AS(bank.with_originals(bank), std::invalid_argument);
}

}  // namespace
}  // namespace sparselets::test
