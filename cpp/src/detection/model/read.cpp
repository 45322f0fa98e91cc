#include "detection/model/read.hpp"

#include "support/labels.hpp"
#include "support/table.hpp"

namespace sparselets::detail {
namespace {

constexpr int kMaxOffset = 256;  // cells: anchors, windows and padding
constexpr int kMaxBoundedReach = 16;
constexpr int kMaxNesting = 16, kMaxParts = 4096, kMaxPoints = 16;

template <class T>
T within(T value, T low, T high, const std::string& what) {
  require(value >= low && value <= high, "the model's ", what, " is ", value, ", outside ", low,
          " to ", high);
  return value;
}

// A table whose columns are the arrays "name.column".
class Columns {
 public:
  Columns(const Arrays& arrays, const std::string& name, const std::string& any_integer_column)
      : arrays_(arrays),
        prefix_(name + "."),
        size_(Table<std::int32_t>(arrays, prefix_ + any_integer_column, {-1}).size()) {}

  int size() const { return size_; }

  int integer(const char* column, int row, int low, int high) {
    return within<int>(table(integers_, column, {size_})[row], low, high, prefix_ + column);
  }
  bool flag(const char* column, int row) { return integer(column, row, 0, 1); }
  double real(const char* column, int row, double low = -kMaxMagnitude,
              double high = kMaxMagnitude) {
    return within(table(reals_, column, {size_})[row], low, high, prefix_ + column);
  }
  template <std::size_t N>
  std::array<double, N> reals(const char* column, int row) {
    std::array<double, N> values;
    std::copy_n(table(reals_, column, {size_, N}).row(row), N, values.begin());
    return values;
  }

 private:
  // Each column is checked once.
  template <class T>
  const Table<T>& table(std::map<std::string_view, Table<T>>& checked, const char* column,
                        const std::vector<std::int64_t>& shape) {
    const auto found = checked.find(column);
    if (found != checked.end()) return found->second;
    return checked.try_emplace(column, arrays_, prefix_ + column, shape).first->second;
  }

  const Arrays& arrays_;
  std::string prefix_;
  int size_;
  std::map<std::string_view, Table<std::int32_t>> integers_;
  std::map<std::string_view, Table<double>> reals_;
};

std::vector<std::string> read_names(const Arrays& arrays) {
  require(arrays.count("classes.name"), "the model is not a detector: it has no classes");
  const std::vector<std::string> names = label_texts(arrays.at("classes.name"));
  require(!names.empty(), "a detector needs a class");
  return names;
}

void read_filters(const Arrays& arrays, const DetectorBanks& banks, Grammar& g) {
  Columns table(arrays, "filters", "bank");
  for (int i = 0; i < table.size(); ++i) {
    FilterSlot& slot = g.filters.emplace_back();
    slot.bank = table.integer("bank", i, 0, int(banks.size()) - 1);
    const BankShape shape = banks[slot.bank]->scanner().shape;
    slot.index = table.integer("index", i, 0, shape.count - 1);
    slot.rows = table.integer("rows", i, 1, shape.rows);
    slot.cols = table.integer("cols", i, 1, shape.cols);
  }
}

void read_rules(const Arrays& arrays, Grammar& g) {
  Columns table(arrays, "rules", "symbol");
  for (int i = 0; i < table.size(); ++i) {
    const int symbols = int(g.symbols.size());
    Rule& rule = g.rules.emplace_back();
    rule.symbol = table.integer("symbol", i, std::max(symbols - 1, 0), symbols);
    if (rule.symbol == symbols) g.symbols.push_back({i, i});
    ++g.symbols.back().last_rule;
    rule.bias = table.reals<3>("bias", i);
    rule.window.y = table.real("window.y", i, -kMaxOffset, kMaxOffset);
    rule.window.x = table.real("window.x", i, -kMaxOffset, kMaxOffset);
    rule.window.rows = table.real("window.rows", i, 0, kMaxOffset);
    rule.window.cols = table.real("window.cols", i, 0, kMaxOffset);
    rule.angle = table.real("angle", i, -360, 360);
    rule.regression = table.reals<4>("regression", i);
    rule.regressor = table.integer("regressor", i, -1, std::max(int(g.filters.size()) - 4, -1));
  }
}

void check_deformation(const Edge& e, const Deformation& axis) {
  require(e.rigid() || axis.quadratic >= 0, "a deformation cost must not fall with distance, got ",
          axis.quadratic);
  if (e.reach != kUnbounded) return;
  require(e.to_filter, "only filters may move without a limit on the distance");
  require(axis.quadratic > 0, "a deformation cost must rise with distance, got ", axis.quadratic);
}

void read_edges(const Arrays& arrays, Grammar& g) {
  Columns table(arrays, "edges", "rule");
  for (int i = 0, number = 0; i < table.size(); ++i) {
    number = table.integer("rule", i, number, int(g.rules.size()) - 1);
    Rule& rule = g.rules[number];
    if (rule.last_edge == 0) rule.first_edge = i;
    rule.last_edge = i + 1;

    Edge& e = g.edges.emplace_back();
    e.to_filter = table.flag("to_filter", i);
    e.target =
        table.integer("target", i, 0, (e.to_filter ? int(g.filters.size()) : rule.symbol) - 1);
    e.offset_x = table.integer("anchor.x", i, -kMaxOffset, kMaxOffset);
    e.offset_y = table.integer("anchor.y", i, -kMaxOffset, kMaxOffset);
    e.octaves = table.integer("anchor.octaves", i, 0, kMaxDepth);
    e.x = {table.real("costs.dx2", i), table.real("costs.dx", i)};
    e.y = {table.real("costs.dy2", i), table.real("costs.dy", i)};
    e.reach = table.integer("reach", i, kUnbounded, kMaxBoundedReach);
    e.bias = table.reals<3>("bias", i);
    e.regression_x = table.reals<4>("regression_x", i);
    e.regression_y = table.reals<4>("regression_y", i);
    check_deformation(e, e.x);
    check_deformation(e, e.y);
  }
}

void check_nesting(const Grammar& g) {
  std::vector<int> nesting(g.symbols.size());
  std::vector<int> parts(g.symbols.size());
  for (const Rule& rule : g.rules) {
    require(rule.last_edge > 0, "one of the model's rules has no children");
    int count = 0;
    for (const Edge& e : g.children(rule)) {
      count = within(count + (e.to_filter ? 1 : parts[e.target]), 1, kMaxParts, "number of parts");
      if (e.to_filter) continue;
      nesting[rule.symbol] = std::max(nesting[rule.symbol], nesting[e.target] + 1);
    }
    within(nesting[rule.symbol], 0, kMaxNesting, "grammar depth");
    parts[rule.symbol] = std::max(parts[rule.symbol], count);
  }
}

PyramidSpec read_pyramid(Columns& table, int i, const FeaturesPtr& features) {
  constexpr int kMost = std::numeric_limits<int>::max();
  PyramidSpec spec;
  spec.features = features;
  spec.cell = table.integer("pyramid.cell_size", i, -kMost, kMost);
  spec.levels_per_octave = table.integer("pyramid.levels_per_octave", i, -kMost, kMost);
  spec.extra_octave = table.flag("pyramid.extra_octave", i);
  spec.zoom = table.real("pyramid.zoom", i);
  spec.min_rows = table.integer("pyramid.min_rows", i, 0, kMost);
  spec.min_cols = table.integer("pyramid.min_cols", i, 0, kMost);
  spec.max_levels = table.integer("pyramid.max_levels", i, 0, kMost);
  check_pyramid(spec);
  return spec;
}

ClassModel read_class(Columns& table, int i, const FeaturesPtr& features) {
  ClassModel m;
  m.pyramid = read_pyramid(table, i, features);
  m.pad_rows = table.integer("padding.rows", i, -1, kMaxOffset);
  m.pad_cols = table.integer("padding.cols", i, -1, kMaxOffset);
  m.first_octave = table.integer("first_octave", i, 0, 1);
  m.min_size = table.real("min_size", i, 0);
  m.max_size = table.real("max_size", i, m.min_size);
  m.size_penalty = {table.real("size_penalty.below", i, 0), table.real("size_penalty.rate", i, 0)};
  m.regresses = table.flag("regresses", i);
  m.regresses_first = table.flag("regresses_first", i);
  m.voting.overlap = table.real("voting.overlap", i, 0, 1);
  m.voting.floor = table.real("voting.floor", i);
  require(m.regresses_first || m.voting.overlap == 0, "box voting needs regresses_first");
  m.clips = table.flag("clips", i);
  m.suppression.overlap = table.real("suppression.overlap", i, 0, 1);
  m.suppression.covered = table.real("suppression.covered", i, 0, 1);
  m.suppression.covering = table.real("suppression.covering", i, 0, 1);
  m.suppression.enclosing = table.flag("suppression.enclosing", i);
  m.calibration.slope = table.real("calibration.slope", i, 0);
  m.calibration.offset = table.real("calibration.offset", i);
  return m;
}

// A class has its own runs of symbols and of filters.
struct Ownership {
  int first_symbol = 0, last_symbol = 0;
  int first_filter = 0, last_filter = 0;
};

void check_class(const Grammar& g, const DetectorBanks& banks, const ClassModel& m,
                 const Ownership& own) {
  const auto check_filter = [&](int filter, bool regressor) {
    within(filter, own.first_filter, own.last_filter - 1, "filter number");
    const DetectorBank& bank = *banks[g.filters[filter].bank];
    require(bank.features->id == m.pyramid.features->id,
            "a filter is for other features than its class");
    require((bank.role == Role::kRegressor) == regressor, "a filter has the wrong role");
  };
  for (int r = g.symbols[own.first_symbol].first_rule; r < g.symbols[m.start].last_rule; ++r) {
    const Rule& rule = g.rules[r];
    require(rule.symbol != m.start || (rule.window.rows > 0 && rule.window.cols > 0),
            "a detection window is empty");
    for (int k = 0; k < 4 && rule.regressor >= 0; ++k) check_filter(rule.regressor + k, true);
    for (const Edge& e : g.children(rule)) {
      require(e.to_filter || !m.regresses, "only star models have box regression");
      require(
          !m.regresses_first || (e.regression_x == BoxWeights{} && e.regression_y == BoxWeights{}),
          "boxes that are regressed first cannot depend on the places of parts");
      if (e.to_filter) {
        check_filter(e.target, false);
      } else {
        within(e.target, own.first_symbol, m.start, "child symbol");
      }
    }
  }
}

void read_classes(const Arrays& arrays, const DetectorBanks& banks, Grammar& g) {
  Columns table(arrays, "classes", "symbol_count");
  require(table.size() == int(g.names.size()), "the model's classes and names differ in number");
  const int symbols = int(g.symbols.size());
  const int filters = int(g.filters.size());
  Ownership own;
  for (int i = 0; i < table.size(); ++i) {
    own.first_symbol = own.last_symbol;
    own.first_filter = own.last_filter;
    own.last_symbol += table.integer("symbol_count", i, 1, symbols - own.first_symbol);
    own.last_filter += table.integer("filter_count", i, 1, filters - own.first_filter);
    ClassModel& m = g.models.emplace_back(
        read_class(table, i, banks[g.filters[own.first_filter].bank]->features));
    m.start = own.last_symbol - 1;
    check_class(g, banks, m, own);
    g.thresholds.push_back(table.real("threshold", i));
    g.recall_thresholds.push_back(table.real("recall_threshold", i));
    table.real("low_threshold", i);
    g.rivals.push_back({{}, table.real("rival_overlap", i, 0, 1)});
  }
  require(own.last_symbol == symbols, "some of the model's rules belong to no class");
}

void read_rivals(const Arrays& arrays, Grammar& g) {
  Columns table(arrays, "rivals", "class");
  const int last = int(g.models.size()) - 1;
  for (int i = 0; i < table.size(); ++i) {
    const int own = table.integer("class", i, 0, last);
    g.rivals[own].classes.push_back(table.integer("rival", i, 0, last));
  }
}

SearchSettings read_search(Columns& table, int i) {
  SearchSettings s{};
  s.proposer = ProposerKind(table.integer("proposer", i, 0, int(ProposerKind::kNestedEstimates)));
  s.rounding_deviations = table.real("rounding_deviations", i, 0);
  s.error_deviations = table.real("error_deviations", i, 0);
  s.inflation = table.real("inflation", i, 0);
  s.peak_stretch = table.real("peak_stretch", i, 0);
  s.least_regressed = table.real("least_regressed", i, 0);
  s.most_regressed = table.real("most_regressed", i, s.least_regressed);
  SparseletSettings& r = s.sparselets;
  r.margin = table.real("sparselets.margin", i, 0);
  r.reach = table.integer("sparselets.reach", i, 0, kMaxReach);
  r.span = table.real("sparselets.span", i, 0, 1);
  r.radius = table.integer("sparselets.radius", i, 1, kDiscSide / 2);
  r.allowance = table.real("sparselets.allowance", i, 0);
  r.least_shortfall = table.real("sparselets.least_shortfall", i, 0);
  return s;
}

OperatingPoint read_point(Columns& table, int i) {
  OperatingPoint p{};
  p.part_atoms = table.integer("part_atoms", i, 1, kMaxAtoms);
  p.root_atoms = table.integer("root_atoms", i, 1, kMaxAtoms);
  p.stride_y = table.integer("stride_y", i, 1, 2);
  p.stride_x = table.integer("stride_x", i, 1, 2);
  p.reach = table.integer("reach", i, 1, kMaxEstimatedReach);
  p.span = table.real("span", i, 0);
  p.gain = table.real("gain", i, 1 / kMaxMagnitude);
  p.offset_discount = table.real("offset_discount", i, 0);
  p.allowance_discount = table.real("allowance_discount", i, 0);
  p.weak = table.real("weak", i);
  p.strong = table.real("strong", i, p.weak);
  p.radius = table.integer("radius", i, 1, kDiscSide / 2);
  p.allowance = table.real("allowance", i, 0);
  p.thresholds = table.reals<kDensities.size()>("thresholds", i);
  require(std::is_sorted(p.thresholds.begin(), p.thresholds.end()),
          "an operating point's thresholds must rise");
  return p;
}

DetectorBank::Approximation read_approximation(const Arrays& arrays, const std::string& number) {
  DetectorBank::Approximation read;
  if (!arrays.count("error" + number)) return read;
  const Table<float> errors(arrays, "error" + number, {-1});
  read.errors.assign(errors.data(), errors.data() + errors.size());
  if (arrays.count("nested" + number + ".atoms")) {
    read.atoms = std::make_shared<NestedAtoms>(arrays, "nested" + number + ".");
  } else {
    read.original = Bank::from_arrays(arrays, "original" + number + ".");
  }
  return read;
}

}  // namespace

DetectorBanks read_banks(const Arrays& arrays) {
  read_names(arrays);  // says so if this is no detector
  Columns table(arrays, "banks", "role");
  const std::vector<FeaturesPtr> kinds = read_features(arrays);
  DetectorBanks banks;
  for (int i = 0; i < table.size(); ++i) {
    const std::string number = std::to_string(i);
    banks.push_back(std::make_shared<DetectorBank>(
        Role(table.integer("role", i, 0, int(Role::kRegressor))),
        kinds[table.integer("features", i, 0, int(kinds.size()) - 1)],
        Bank::from_arrays(arrays, "bank" + number + "."), read_approximation(arrays, number)));
  }
  return banks;
}

Grammar read_grammar(const Arrays& arrays, const DetectorBanks& banks) {
  Grammar g;
  g.names = read_names(arrays);
  read_filters(arrays, banks, g);
  read_rules(arrays, g);
  read_edges(arrays, g);
  check_nesting(g);
  read_classes(arrays, banks, g);
  read_rivals(arrays, g);
  return g;
}

std::vector<SearchSettings> read_settings(const Arrays& arrays, const Grammar& g) {
  Columns searches(arrays, "classes.search", "proposer");
  require(searches.size() == int(g.models.size()),
          "the model's classes and searches differ in number");
  std::vector<SearchSettings> settings;
  for (int i = 0; i < searches.size(); ++i) settings.push_back(read_search(searches, i));
  if (!arrays.count("points.class")) return settings;
  Columns table(arrays, "points", "class");
  const Table<double> offsets(arrays, "points.offsets", {table.size(), -1});
  for (int i = 0; i < table.size(); ++i) {
    const int model = table.integer("class", i, 0, searches.size() - 1);
    const int components = g.components(model).size();
    std::vector<OperatingPoint>& points = settings[model].points;
    require(components <= offsets.size(1), "an operating point lacks an offset for a component");
    within(int(points.size()) + 1, 1, kMaxPoints, "number of operating points");
    points.emplace_back(read_point(table, i))
        .offsets.assign(offsets.row(i), offsets.row(i) + components);
  }
  return settings;
}

}  // namespace sparselets::detail
