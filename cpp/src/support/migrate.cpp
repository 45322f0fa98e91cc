// Each older format is brought to the next. Format 1 kept a detector in tables with numbered
// columns, which only this file knows.
#include "support/migrate.hpp"

#include <array>

#include "support/buffer.hpp"
#include "support/table.hpp"

namespace sparselets::detail {
namespace {

using Integers = Table<std::int32_t>;
using Reals = Table<double>;

// An array whose i-th element, in C order, is value(i).
template <class T, class Value>
Array make_array(std::vector<std::int64_t> shape, Value value) {
  std::int64_t size = 1;
  for (const std::int64_t side : shape) size *= side;
  const std::shared_ptr<void> data = allocate(size * sizeof(T));
  for (std::int64_t i = 0; i < size; ++i) static_cast<T*>(data.get())[i] = T(value(int(i)));
  return {std::is_integral_v<T> ? "<i4" : "<f8", std::move(shape), data};
}

// Writes the columns of one table of the present format.
class Writer {
 public:
  Writer(Arrays& out, const std::string& table, int size)
      : out_(out), prefix_(table + "."), size_(size) {}

  template <class T, class Value>
  void put(const std::string& name, Value value) {
    out_[prefix_ + name] = make_array<T>({size_}, value);
  }
  template <class T>
  void fill(const std::string& name, T value) {
    put<T>(name, [=](int) { return value; });
  }
  template <class T>
  void copy(const std::string& name, const Table<T>& table, int column = 0) {
    put<T>(name, [&](int i) { return table.row(i)[column]; });
  }
  void copy(const std::string& name, const Reals& table, int first, int width) {
    out_[prefix_ + name] = make_array<double>(
        {size_, width}, [&](int i) { return table.row(i / width)[first + i % width]; });
  }

 private:
  Arrays& out_;
  std::string prefix_;
  int size_;
};

void migrate_banks(const Arrays& old, Arrays& out) {
  int count = 0;
  while (old.count("bank" + std::to_string(count) + ".bias")) ++count;
  Writer banks(out, "banks", count);
  banks.put<int>("role", [](int i) { return i > 0; });  // the roots came first
  banks.fill("features", 0);

  const Integers table(old, "filters", {-1, 4});
  Writer filters(out, "filters", table.size());
  int column = 0;
  for (const char* name : {"bank", "index", "rows", "cols"}) filters.copy(name, table, column++);
}

void migrate_rules(const Arrays& old, Arrays& out) {
  const Integers table(old, "rules", {-1, 5});
  const int size = table.size();
  Writer rules(out, "rules", size);
  rules.copy("symbol", table, 0);
  rules.put<double>("window.rows", [&](int i) { return table.row(i)[1]; });
  rules.put<double>("window.cols", [&](int i) { return table.row(i)[2]; });
  rules.put<double>("window.y", [&](int i) { return 0.0 - table.row(i)[3]; });
  rules.put<double>("window.x", [&](int i) { return 0.0 - table.row(i)[4]; });
  rules.copy("bias", Reals(old, "rule_bias", {size, 3}), 0, 3);
  rules.copy("regression", Reals(old, "rule_regression", {size, 4}), 0, 4);
  rules.fill("angle", 0.0);
  rules.fill("regressor", -1);
}

void migrate_edges(const Arrays& old, Arrays& out) {
  const Integers table(old, "edges", {-1, 7});
  const int size = table.size();
  Writer edges(out, "edges", size);
  int column = 0;
  for (const char* name :
       {"rule", "to_filter", "target", "anchor.x", "anchor.y", "anchor.octaves", "reach"}) {
    edges.copy(name, table, column++);
  }
  const Reals costs(old, "edge_costs", {size, 4});
  column = 0;
  for (const char* name : {"costs.dx2", "costs.dx", "costs.dy2", "costs.dy"}) {
    edges.copy(name, costs, column++);
  }
  edges.copy("bias", Reals(old, "edge_bias", {size, 3}), 0, 3);
  const Reals regression(old, "edge_regression", {size, 2, 4});
  edges.copy("regression_x", regression, 0, 4);
  edges.copy("regression_y", regression, 4, 4);
}

// A class's symbols ended with its start symbol, and its filters with the last that it used.
void migrate_ownership(const Arrays& old, const Integers& models, Writer& classes) {
  const Integers rules(old, "rules", {-1, 5});
  const Integers edges(old, "edges", {-1, 7});
  std::vector<double> symbol_ends = {0};
  std::vector<double> filter_ends = {0};
  for (int i = 0, e = 0; i < models.size(); ++i) {
    const int start = models.row(i)[0];
    double end = filter_ends.back();
    for (; e < edges.size(); ++e) {
      const std::int32_t* edge = edges.row(e);
      require(edge[0] >= 0 && edge[0] < rules.size(), "an edge belongs to no rule");
      if (rules.row(edge[0])[0] > start) break;
      if (edge[1]) end = std::max(end, edge[2] + 1.0);
    }
    symbol_ends.push_back(start + 1.0);
    filter_ends.push_back(end);
  }
  filter_ends.back() = Integers(old, "filters", {-1, 4}).size();
  const auto count = [](const std::vector<double>& ends, int i) {
    return std::clamp(ends[i + 1] - ends[i], -1.0, 1e9);
  };
  classes.put<int>("symbol_count", [&](int i) { return count(symbol_ends, i); });
  classes.put<int>("filter_count", [&](int i) { return count(filter_ends, i); });
}

void migrate_classes(const Arrays& old, Arrays& out) {
  const Integers table(old, "models", {-1, 8});
  const int size = table.size();
  out["classes.name"] = array_of(old, "classes");
  Writer classes(out, "classes", size);
  migrate_ownership(old, table, classes);
  int column = 1;
  for (const char* name : {"pyramid.cell_size", "pyramid.levels_per_octave", "padding.rows",
                           "padding.cols", "pyramid.extra_octave", "first_octave", "regresses"}) {
    classes.copy(name, table, column++);
  }
  const Reals own(old, "thresholds", {size});
  classes.put<double>("threshold", [&](int i) { return balanced_threshold(own[i]); });
  classes.copy("recall_threshold", own);
  classes.copy("low_threshold", Reals(old, "low_thresholds", {size}));
  classes.copy("rescoring.margin", Reals(old, "margins", {size}));

  // What format 1 left to the program.
  const std::pair<const char*, int> integers[] = {
      {"pyramid.min_rows", 0},      {"pyramid.min_cols", 0},
      {"pyramid.max_levels", 0},    {"clips", 1},
      {"suppression.enclosing", 0}, {"rescoring.reach", 6}};
  const std::pair<const char*, double> reals[] = {{"pyramid.zoom", 1},
                                                  {"min_size", 0},
                                                  {"max_size", 1e9},
                                                  {"suppression.overlap", 1},
                                                  {"suppression.covered", 0.5},
                                                  {"suppression.covering", 1},
                                                  {"calibration.slope", 0},
                                                  {"calibration.offset", 0},
                                                  {"rescoring.span", 0.45},
                                                  {"rescoring.error_deviations", 4},
                                                  {"rescoring.least_shortfall", 0.1}};
  for (const auto& [name, value] : integers) classes.fill(name, value);
  for (const auto& [name, value] : reals) classes.fill(name, value);
}

Arrays detector_from_1(const Arrays& old) {
  Arrays out;
  for (const auto& [name, array] : old) {
    for (const char* kept : {"kind", "bank", "original", "error"}) {
      if (name.rfind(kept, 0) == 0) out[name] = array;
    }
  }
  migrate_banks(old, out);
  migrate_rules(old, out);
  migrate_edges(old, out);
  migrate_classes(old, out);
  return out;
}

// Format 2 numbered the built-in kinds, where format 3 lists a model's own by name.
void name_features(Arrays& arrays) {
  using Name = std::array<char, sizeof "COLOUR_HOG">;
  constexpr Name kNames[] = {{"HOG"}, {"COLOUR_HOG"}, {"DLIB_HOG"}};
  const Integers numbers(arrays, "banks.features", {-1});
  const auto names = std::make_shared<std::vector<Name>>();
  Writer(arrays, "banks", numbers.size()).put<int>("features", [&](int i) {
    require(numbers[i] >= 0 && numbers[i] < 3, "a bank's kind of features is unknown");
    const auto place = std::find(names->begin(), names->end(), kNames[numbers[i]]) - names->begin();
    if (place == std::ptrdiff_t(names->size())) names->push_back(kNames[numbers[i]]);
    return place;
  });
  arrays["features.name"] = {
      "|S" + std::to_string(sizeof(Name)), {std::int64_t(names->size())}, {names, names->data()}};
  arrays.erase("classes.pyramid.features");
}

// Format 2 left the proposer to be told from a class's banks and operating points.
void name_proposers(Arrays& arrays, Writer& classes, int count) {
  const Integers filter_counts(arrays, "classes.filter_count", {count});
  const Integers banks(arrays, "filters.bank", {-1});
  std::vector<int> proposers(count);
  if (arrays.count("points.class")) {
    const Integers owners(arrays, "points.class", {-1});
    for (int i = 0; i < owners.size(); ++i) proposers[std::clamp(owners[i], 0, count - 1)] = 2;
  }
  for (int i = 0, filter = 0; i < count; ++i) {
    for (int k = 0; k < filter_counts[i] && filter < banks.size(); ++k, ++filter) {
      if (arrays.count("original" + std::to_string(banks[filter]) + ".bias")) proposers[i] = 1;
    }
  }
  classes.put<int>("search.proposer", [&](int i) { return proposers[i]; });
}

void detector_from_2(Arrays& arrays) {
  const int count = Integers(arrays, "classes.symbol_count", {-1}).size();
  require(count > 0, "a detector needs a class");
  Writer classes(arrays, "classes", count);
  classes.fill("regresses_first", 0);
  classes.fill("search.sparselets.radius", 3);
  for (const std::string unused : {"rounding_allowance", "distance_allowance", "usual_margin",
                                   "promising", "near_allowance", "suspicious"})
    arrays.erase("classes.rescoring." + unused);
  const std::pair<const char*, double> added[] = {{"rival_overlap", 0.5},
                                                  {"size_penalty.below", 0},
                                                  {"size_penalty.rate", 0},
                                                  {"voting.overlap", 0},
                                                  {"voting.floor", 0},
                                                  {"search.rounding_deviations", 6},
                                                  {"search.inflation", 0.25},
                                                  {"search.peak_stretch", 1.5},
                                                  {"search.least_regressed", 0.3},
                                                  {"search.most_regressed", 2.4},
                                                  {"search.sparselets.allowance", 0.1}};
  for (const auto& [name, value] : added) classes.fill(name, value);
  // In this order, the start of an array's name is replaced.
  const std::pair<std::string, std::string> renamed[] = {
      {"classes.rescoring.error_deviations", "classes.search.error_deviations"},
      {"classes.rescoring.", "classes.search.sparselets."},
      {"points.offset_relief", "points.offset_discount"},
      {"points.allowance_relief", "points.allowance_discount"}};
  Arrays out;
  for (auto [name, array] :
       std::vector<std::pair<std::string, Array>>(arrays.begin(), arrays.end())) {
    for (const auto& [from, to] : renamed) {
      if (name.rfind(from, 0) == 0) name.replace(0, from.size(), to);
    }
    out[name] = array;
  }
  arrays = out;
  name_proposers(arrays, classes, count);
  name_features(arrays);
  Writer rivals(arrays, "rivals", 0);
  for (const char* name : {"class", "rival"}) rivals.fill(name, 0);
}

}  // namespace

// Banks and classifiers have only gained optional arrays.
Arrays migrate(Arrays arrays) {
  const int version = Integers(arrays, "format_version", {})[0];
  require(version >= 1 && version <= kFormatVersion, "format version ", version,
          " is not one that this release reads (up to ", kFormatVersion, "); upgrade sparselets");
  if (version == 1 && arrays.count("models")) arrays = detector_from_1(arrays);
  if (version <= 2 && arrays.count("classes.name")) detector_from_2(arrays);
  arrays["format_version"] = make_array<int>({}, [](int) { return kFormatVersion; });
  return arrays;
}

}  // namespace sparselets::detail
