// Builds a Grammar from a model's arrays (docs/formats.md) and checks every number in them.
#include "detection/grammar.hpp"

#include <set>

#include "banks/scanner.hpp"
#include "detection/narrow.hpp"
#include "features/pyramid.hpp"
#include "features/spec.hpp"
#include "support/table.hpp"

namespace sparselets::detail {
namespace {

constexpr int kMaxOffset = 256;  // cells: anchors, windows and padding
constexpr int kMaxNesting = 16, kMaxParts = 4096;
constexpr double kMaxRuleMaps = 1 << 16;

// A scan's best response is trusted to within this many standard deviations of its error.
constexpr float kErrorDeviations = 4;

int within(int value, int low, int high, const char* what) {
  require(value >= low && value <= high, "the model's ", what, " is ", value, ", outside ", low,
          " to ", high);
  return value;
}

template <std::size_t N>
std::array<double, N> take(const double* from) {
  std::array<double, N> values;
  std::copy_n(from, N, values.begin());
  return values;
}

std::vector<std::string> read_classes(const Arrays& arrays) {
  const auto found = arrays.find("classes");
  require(found != arrays.end() && found->second.type.rfind("|S", 0) == 0 &&
              found->second.shape.size() == 1 && found->second.shape[0] > 0,
          "the model is not a detector: it has no classes");
  const std::size_t width = std::stoul(found->second.type.substr(2));
  require(width > 0, "the model's class names are empty");
  const char* next = static_cast<const char*>(found->second.data.get());
  std::vector<std::string> names;
  for (std::int64_t i = 0; i < found->second.shape[0]; ++i, next += width) {
    names.emplace_back(next, std::find(next, next + width, '\0'));
  }
  return names;
}

void read_filters(const Arrays& arrays, Grammar& g) {
  std::vector<std::vector<Filter>> by_bank;
  std::vector<bool> screened;
  double bytes = 0;
  const std::vector<float>& ceilings = feature_spec(FeatureKind::kHog).ceilings;
  for (int b = 0; b == 0 || arrays.count("bank" + std::to_string(b) + ".bias"); ++b) {
    const std::string number = std::to_string(b) + ".";
    const Scanner& bank =
        g.banks.emplace_back(Bank::from_arrays(arrays, "bank" + number)).scanner();
    const BankShape s = bank.shape;
    const bool rescored = arrays.count("original" + number + "weights");
    const Bank original = rescored ? Bank::from_arrays(arrays, "original" + number) : g.banks[b];
    const BankShape o = original.shape();
    require(s.channels == kHogChannels, "a detector's filters have ", kHogChannels,
            " channels, got ", s.channels);
    require(o.count == s.count && o.rows == s.rows && o.cols == s.cols && o.channels == s.channels,
            "the original filters differ in shape from the compressed ones");
    const std::ptrdiff_t size = bank.filter_size();
    bytes += 4.0 * s.count * double(size);
    require(bytes <= double(kMaxModelBytes), "the model's filters pass ", kMaxModelBytes >> 30,
            " GiB");
    const float* errors =
        rescored ? Table<float>(arrays, "error" + std::to_string(b), {s.count}).data() : nullptr;
    if (errors) require_finite(errors, s.count, "the filters' errors");

    screened.push_back(rescored);

    float* weights = g.weights.emplace_back().reserve(s.count * size);
    const int sums_size = (s.rows + 1) * (s.cols + 1);
    float* sums = g.weights.emplace_back().reserve(std::size_t(s.count) * sums_size);
    std::vector<Filter>& filters = by_bank.emplace_back();
    for (int i = 0; i < s.count; ++i, weights += size, sums += sums_size) {
      Filter f{b, i,    s.rows,     s.cols, weights, s.cols * kHogChannels,
               0, sums, s.cols + 1, 0,      0,       1e-4f};
      f.bias = f.on_padding = bank.filter(i, weights);
      for (std::ptrdiff_t j = kHogChannels - 1; j < size; j += kHogChannels)
        f.on_padding += weights[j];
      if (rescored) {
        f.bias = original.scanner().filter(i, weights);
        f.slack += kErrorDeviations * std::abs(errors[i]);
      }
      for (std::ptrdiff_t j = 0; j < size; ++j)
        f.span += std::abs(weights[j]) * ceilings[j % kHogChannels];
      for (int y = 0; y < s.rows; ++y) {
        float row = 0, *to = sums + (y + 1) * f.sums_stride + 1;
        for (int x = 0; x < s.cols; ++x) {
          row += weights[y * f.row_stride + (x + 1) * kHogChannels - 1];
          to[x] = to[x - f.sums_stride] + row;
        }
      }
      filters.push_back(f);
    }
  }
  const Table<std::int32_t> table(arrays, "filters", {-1, 4});
  std::int64_t cells = 0;
  for (int i = 0; i < table.size(); ++i) {
    const std::int32_t* row = table.row(i);
    const auto& bank = by_bank[within(row[0], 0, int(by_bank.size()) - 1, "bank number")];
    Filter f = bank[within(row[1], 0, int(bank.size()) - 1, "filter number")];
    f.rows = within(row[2], 1, f.rows, "filter height");
    f.cols = within(row[3], 1, f.cols, "filter width");
    g.filters.push_back(f);
    require((cells += f.rows * f.cols) * kHogChannels <= kMaxModelBytes / 4,
            "the model has too many filters");
    g.byte_filters.push_back(screened[f.bank] ? ByteFilter(f.weights, f.rows, f.cols, f.row_stride)
                                              : ByteFilter());
  }
}

void read_rules(const Arrays& arrays, Grammar& g) {
  const Table<std::int32_t> table(arrays, "rules", {-1, 5});
  const Table<double> bias(arrays, "rule_bias", {table.size(), 3});
  const Table<double> regression(arrays, "rule_regression", {table.size(), 4});
  for (int i = 0; i < table.size(); ++i) {
    const std::int32_t* row = table.row(i);
    const int count = int(g.symbols.size());
    if (within(row[0], std::max(count - 1, 0), count, "symbol number") == count) {
      g.symbols.push_back({i, i});
    }
    ++g.symbols.back().last_rule;
    g.rules.push_back({row[0], within(row[1], 0, kMaxOffset, "window height"),
                       within(row[2], 0, kMaxOffset, "window width"),
                       within(row[3], -kMaxOffset, kMaxOffset, "window shift"),
                       within(row[4], -kMaxOffset, kMaxOffset, "window shift"),
                       take<3>(bias.row(i)), take<4>(regression.row(i))});
  }
}

// `limit` is -1 for a spring that the responses alone bound.
Spring read_spring(const double* cost, int limit, const Filter* filter, int side) {
  Spring spring{cost[0], cost[1], limit};
  require(limit == 0 || spring.quadratic >= 0,
          "a deformation cost must not fall with distance, got ", cost[0]);
  if (limit < 0) {
    require(filter, "only filters may move without a limit on the distance");
    require(spring.quadratic > 0, "a deformation cost must rise with distance, got ", cost[0]);
    spring.reach = spring.radius(filter->span, side - 1, kMaxReach + 1);
    require(spring.reach <= kMaxReach, "a deformation cost of ", cost[0],
            " lets a part move past the limit of ", kMaxReach, " cells");
  }
  for (int d = -spring.reach; d <= spring.reach; ++d) {
    if (spring.cost(d) < spring.cost(spring.cheapest)) spring.cheapest = d;
  }
  return spring;
}

void read_edges(const Arrays& arrays, Grammar& g) {
  const Table<std::int32_t> table(arrays, "edges", {-1, 7});
  const Table<double> costs(arrays, "edge_costs", {table.size(), 4});
  const Table<double> bias(arrays, "edge_bias", {table.size(), 3});
  const Table<double> regression(arrays, "edge_regression", {table.size(), 2, 4});
  for (int i = 0; i < table.size(); ++i) {
    const std::int32_t* row = table.row(i);
    Edge e{};
    e.rule = within(row[0], i ? g.edges.back().rule : 0, int(g.rules.size()) - 1, "rule number");
    Rule& rule = g.rules[e.rule];
    e.to_filter = within(row[1], 0, 1, "kind of child");
    e.target = e.to_filter ? within(row[2], 0, int(g.filters.size()) - 1, "filter number")
                           : within(row[2], 0, rule.symbol - 1, "child symbol");
    e.ax = within(row[3], -kMaxOffset, kMaxOffset, "anchor");
    e.ay = within(row[4], -kMaxOffset, kMaxOffset, "anchor");
    e.octaves = within(row[5], 0, kMaxDepth, "anchor's octave");
    const int limit = within(row[6], -1, 16, "longest displacement");
    const Filter* filter = e.to_filter ? &g.filters[e.target] : nullptr;
    e.rigid = limit == 0;
    e.x = read_spring(costs.row(i), limit, filter, filter ? filter->cols : 0);
    e.y = read_spring(costs.row(i) + 2, limit, filter, filter ? filter->rows : 0);
    e.bias = take<3>(bias.row(i));
    e.regression = {take<4>(regression.row(i)), take<4>(regression.row(i) + 4)};
    if (rule.last_edge == 0) rule.first_edge = i;
    rule.last_edge = i + 1;
    g.edges.push_back(e);
  }
}

void check_nesting(const Grammar& g) {
  std::vector<int> nesting(g.symbols.size()), parts(g.symbols.size());
  for (const Rule& rule : g.rules) {
    require(rule.last_edge > 0, "one of the model's rules has no children");
    int count = 0;
    for (int i = rule.first_edge; i < rule.last_edge; ++i) {
      const Edge& e = g.edges[i];
      count = within(count + (e.to_filter ? 1 : parts[e.target]), 1, kMaxParts, "number of parts");
      if (!e.to_filter)
        nesting[rule.symbol] = std::max(nesting[rule.symbol], nesting[e.target] + 1);
    }
    within(nesting[rule.symbol], 0, kMaxNesting, "grammar depth");
    parts[rule.symbol] = std::max(parts[rule.symbol], count);
  }
}

// Lists the model's uses, and adds the size of their score maps to `maps`.
void follow(const Grammar& g, Model& m, double& maps) {
  m.min_rows = m.min_cols = kMaxFilterSide;
  std::set<std::pair<int, int>, std::greater<>> pending = {{m.start, 0}};
  for (const auto& [symbol, depth] : pending) {
    m.uses.push_back({symbol, depth});
    for (int r = g.symbols[symbol].first_rule; r < g.symbols[symbol].last_rule; ++r) {
      const Rule& rule = g.rules[r];
      maps += 1 << 2 * depth;
      require(maps <= kMaxRuleMaps, "a detector is limited to ", kMaxRuleMaps, " rules");
      require(symbol != m.start || (rule.rows > 0 && rule.cols > 0), "a detection window is empty");
      for (int i = rule.first_edge; i < rule.last_edge; ++i) {
        const Edge& e = g.edges[i];
        m.depth = within(std::max(m.depth, depth + e.octaves), 0, kMaxDepth, "depth in octaves");
        require(e.to_filter || !m.regresses, "only star models have box regression");
        if (e.to_filter) {
          m.min_rows = std::min(m.min_rows, g.filters[e.target].rows);
          m.min_cols = std::min(m.min_cols, g.filters[e.target].cols);
        } else {
          pending.emplace(e.target, depth + e.octaves);
        }
      }
    }
  }
}

void read_models(const Arrays& arrays, Grammar& g) {
  const int count = int(g.classes.size());
  const Table<std::int32_t> table(arrays, "models", {count, 8});
  const Table<double> thresholds(arrays, "thresholds", {count}),
      margins(arrays, "margins", {count});
  double maps = 0;
  for (int i = 0; i < count; ++i) {
    const std::int32_t* row = table.row(i);
    Model m{};
    m.start = within(row[0], 0, int(g.symbols.size()) - 1, "start symbol");
    m.cell = row[1], m.levels_per_octave = row[2];
    m.pad_rows = within(row[3], 0, kMaxOffset, "padding");
    m.pad_cols = within(row[4], 0, kMaxOffset, "padding");
    check_pyramid(m.cell, m.levels_per_octave, within(row[5], 0, 1, "extra octave"));
    m.first_level = -row[5] * m.levels_per_octave;
    m.first_start_level =
        m.first_level + within(row[6], 0, 1, "first octave") * m.levels_per_octave;
    m.regresses = within(row[7], 0, 1, "regression flag");
    m.threshold = thresholds[i], m.margin = margins[i];
    require(m.margin >= 0, "a candidate margin cannot be negative, got ", m.margin);
    follow(g, m, maps);
    g.models.push_back(std::move(m));
  }
}

}  // namespace

int Spring::radius(double span, int gap, int limit) const {
  const double slope = std::abs(linear), budget = span + (quadratic * gap + slope) * gap;
  const double r = (slope + std::sqrt(slope * slope + 4 * quadratic * budget)) / (2 * quadratic);
  return quadratic > 0 && r < limit ? std::max(int(r + 1e-6), std::min(gap, limit)) : limit;
}

Rect Edge::anchors(const Rect& r) const {
  return {anchor_y(r.y0), anchor_x(r.x0), anchor_y(r.y1 - 1) + 1, anchor_x(r.x1 - 1) + 1};
}

Rect Edge::parents(const Rect& r) const {
  const Rect moved = r.moved(-anchor_y(0), -anchor_x(0));
  return {ceil_div(moved.y0, step()), ceil_div(moved.x0, step()), ceil_div(moved.y1, step()),
          ceil_div(moved.x1, step())};
}

Grammar::Grammar(const Arrays& arrays) : classes(read_classes(arrays)) {
  read_filters(arrays, *this);
  read_rules(arrays, *this);
  read_edges(arrays, *this);
  check_nesting(*this);
  read_models(arrays, *this);
  plan_narrow_scans(*this);
}

}  // namespace sparselets::detail
