// The pipeline: pyramid, then propose, screen, rescore and select. It runs once for each group of
// classes that can share a pyramid.
#include "detection/detect.hpp"

#include <cmath>
#include <mutex>

#include "detection/model/boxes.hpp"
#include "detection/plan/cost.hpp"
#include "detection/propose/proposer.hpp"
#include "detection/select.hpp"
#include "detection/suppress.hpp"
#include "support/check.hpp"
#include "support/parallel.hpp"
#include "support/process.hpp"
#include "support/stopwatch.hpp"

namespace sparselets::detail {
namespace {

// In start positions. Tiles overlap by their parts' reach, so small ones waste work.
constexpr int kTileSide = 192, kTileCells = kTileSide * kTileSide;
constexpr double kJobCells = 4500;
constexpr double kScanBytes = 3000;    // for each position, while its tile is scanned
constexpr double kMemoryShare = 0.25;  // of the process's, for the tiles in work at once
constexpr std::size_t kMaxCandidates = 1 << 25;
constexpr double kMostEnlargement = 4;       // for a min_size
constexpr double kSizeTolerance = 1.1;       // a window also finds objects this many times smaller
constexpr double kRegressedTolerance = 1.3;  // and as many times again, if it is regressed first

void check_options(const Plan& plan, const DetectOptions& options) {
  const std::size_t classes = plan.classes.size();
  require(options.thresholds.empty() || options.thresholds.size() == classes, "expected ", classes,
          " thresholds, one per class, got ", options.thresholds.size());
  for (const double threshold : options.thresholds) {
    require(!std::isnan(threshold), "a threshold is NaN");
  }
  const double least = options.min_size.value_or(0), most = options.max_size.value_or(INFINITY);
  require(least >= 0 && least <= most, "expected 0 <= min_size <= max_size, got ", least, " and ",
          most);
  check_zoom(options.zoom);
}

// A class's pyramid, enlarged until it has windows of the caller's min_size. Whole octaves keep the
// scales of the other levels, and let most classes go on sharing one pyramid.
PyramidSpec pyramid_for(const Grammar& g, int model, const ImageView& image,
                        const DetectOptions& options) {
  const ClassModel& m = g.models[model];
  PyramidSpec spec = m.pyramid;
  if (options.min_size.value_or(0) == 0 || options.zoom < 1 || options.within) return spec;
  double cells = INFINITY;  // of the finest level, in the smallest window
  for (const Rule& rule : g.components(model)) {
    int octaves = m.first_octave;
    for (const Edge& e : g.children(rule)) octaves = std::max(octaves, e.octaves);
    cells = std::min(cells, std::ldexp(std::sqrt(rule.window.rows * rule.window.cols), octaves));
  }
  if (m.regresses_first) cells /= kRegressedTolerance;
  const double most = std::min(
      {kMostEnlargement * std::max(spec.zoom, 1.0), kMaxZoom, largest_zoom(image) / options.zoom});
  const auto smallest = [&] {
    return cells * spec.features->finest_cell(spec) / (spec.zoom * options.zoom);
  };
  while (smallest() > kSizeTolerance * *options.min_size && 2 * spec.zoom <= most) spec.zoom *= 2;
  return spec;
}

struct Group {
  PyramidSpec spec;
  std::vector<int> models;
};

std::vector<Group> group_classes(const Plan& plan, const ImageView& image,
                                 const DetectOptions& options) {
  std::vector<Group> groups;
  for (int model = 0; model < int(plan.classes.size()); ++model) {
    if (!options.thresholds.empty() && options.thresholds[model] == INFINITY) continue;
    const PyramidSpec spec = pyramid_for(plan.grammar, model, image, options);
    auto group = std::find_if(groups.begin(), groups.end(),
                              [&](const Group& other) { return other.spec.shares_levels(spec); });
    if (group == groups.end()) group = groups.insert(group, {spec, {}});
    group->spec.extend(spec);
    group->models.push_back(model);
  }
  return groups;
}

// The start positions of a class on a level, or at least those whose windows can obey `within`.
Rect start_positions(const Search& s, int model, int level) {
  const Rect domain = s.plan.domain(model, s.pyramid->extent(level));
  if (!s.options.within || s.options.overlap <= 0) return domain;
  const Box target = inclusive(*s.options.within);
  const double cell = s.pyramid->cell_pixels(level);
  const auto cells = [&](double pixels) { return int(std::clamp(pixels / cell, -1e6, 1e6)); };
  Rect near;
  for (const Rule& rule : s.plan.grammar.components(model)) {
    const Box origin = s.pyramid->box(level, rule.window);
    // A window must cover the share `overlap` of the target each way.
    const double rows = s.options.overlap * height(target);
    const double cols = s.options.overlap * width(target);
    if (height(origin) < rows || width(origin) < cols) continue;
    near = near | Rect{cells(target.y1 + rows - origin.y2), cells(target.x1 + cols - origin.x2),
                       cells(target.y2 - rows - origin.y1), cells(target.x2 - cols - origin.x1)}
                      .grown(2, 2);
  }
  return domain & near;
}

// Tiles depend on the image alone, never on the threads, so that results repeat exactly.
// Returns the pyramid levels that they read.
std::vector<bool> lay_tiles(Search& s) {
  const Pyramid& pyramid = *s.pyramid;
  std::vector<bool> wanted(pyramid.end() - pyramid.begin());
  for (int level = pyramid.begin(); level < pyramid.end(); ++level) {
    Rect all;
    for (const int model : s.models) {
      const Rect positions = s.scans(model, level) ? start_positions(s, model, level) : Rect{};
      if (positions.empty()) continue;
      all = all | positions;
      for (int depth = 0; depth <= s.plan.classes[model].depth; ++depth) {
        const int used = level - depth * pyramid.spec.levels_per_octave;
        if (used >= s.plan.grammar.models[model].first_level())
          wanted[used - pyramid.begin()] = true;
      }
    }
    if (all.empty()) continue;
    // A level that is short one way gets tiles that are long the other, for fewer seams.
    const auto even = [](int n, int most) { return ceil_div(n, ceil_div(n, most)); };
    const int rows = even(all.rows(), std::max(kTileSide, kTileCells / all.cols()));
    for (const Rect& rect : all.split(rows, even(all.cols(), kTileCells / rows))) {
      s.tiles.push_back({level, rect});
    }
  }
  return wanted;
}

// Like the tiles, this depends on the image alone.
void plan_convolutions(Search& s) {
  s.convolutions.resize(s.plan.banks.size());
  std::vector<Rect> levels;
  for (int level = s.pyramid->begin(); level < s.pyramid->end(); ++level)
    levels.push_back(s.pyramid->extent(level));
  const Features& features = *s.pyramid->spec.features;
  for (std::size_t i = 0; i < s.plan.banks.size(); ++i) {
    const DetectorBank& bank = *s.plan.banks[i];
    // A bank with nested atoms may never be scanned, so it is left to prepare itself.
    if (bank.features->id != features.id || bank.role == Role::kRegressor || bank.atoms) continue;
    const Arithmetic& arithmetic = s.plan.scans[i].arithmetic;
    if (features.has_few_levels() && arithmetic.precision() == Precision::kFloat32) {
      s.convolutions[i] = bank.scanner().plan(levels).plan;
    }
    bank.scanner().prepare(arithmetic, s.convolutions[i]);
  }
}

std::vector<Candidate> propose_all(Search& s, DetectProfile& profile) {
  if (s.tiles.empty()) return {};
  plan_convolutions(s);
  std::vector<double> costs;
  for (const Tile& tile : s.tiles) costs.push_back(s.cells(tile));
  const auto jobs = share_out(costs, kJobCells);
  const double largest = std::max(kJobCells, *std::max_element(costs.begin(), costs.end()));
  std::mutex mutex;
  std::size_t total = 0;
  const auto run = [&](std::size_t job) {
    DetectProfile own;
    propose(s, jobs[job], own);
    const std::lock_guard lock(mutex);
    profile.pyramid += own.pyramid;
    profile.roots += own.roots;
    profile.parts += own.parts;
    profile.deformation += own.deformation;
    profile.selection += own.selection;
    profile.responses += own.responses;
    profile.candidates += own.candidates;
    for (const std::size_t tile : jobs[job]) total += s.tiles[tile].candidates.size();
    require(total <= kMaxCandidates, "more than ", kMaxCandidates,
            " positions pass the threshold; raise it or set min_size");
  };
  static const double budget = kMemoryShare * memory_limit();
  parallel_for(jobs.size(), run, std::max(int(budget / (kScanBytes * largest)), 1));
  std::vector<Candidate> candidates;
  candidates.reserve(total);
  for (Tile& tile : s.tiles) {
    candidates.insert(candidates.end(), tile.candidates.begin(), tile.candidates.end());
    std::vector<Candidate>().swap(tile.candidates);
  }
  return candidates;
}

std::vector<Detection> without_rivalled(const Grammar& g, std::vector<Detection> found) {
  std::vector<ScoredBox> claims;
  std::vector<bool> sure;
  for (const Detection& d : found) {
    sure.push_back(d.score > g.thresholds[d.model]);
    claims.push_back({d.box, g.models[d.model].calibration.log_odds(d.score), d.model});
  }
  const std::vector<bool> kept = unrivalled(claims, sure, g.rivals);
  std::vector<Detection> left;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (kept[i]) left.push_back(std::move(found[i]));
  }
  return left;
}

}  // namespace

Plan make_plan(const Arrays& arrays, const DetectorBanks& banks) {
  Plan plan(arrays, banks);
  add_costs(plan);
  return plan;
}

void for_each_search(const Plan& plan, const ImageView& image, const DetectOptions& options,
                     DetectProfile& profile, const std::function<void(Search&)>& work) {
  check_options(plan, options);
  for (const Group& group : group_classes(plan, image, options)) {
    Stopwatch watch;
    Search search{plan, options, image, group.models,
                  make_pyramid(image, group.spec, options.zoom)};
    // Features of a smaller image are all padding, on which a model's bias alone would decide.
    if (!search.pyramid->has_features()) continue;
    search.pyramid->compute(lay_tiles(search), options.pyramid_bytes);
    profile.pyramid += watch.lap();
    work(search);
  }
}

std::vector<Detection> detect(const Plan& plan, const ImageView& image,
                              const DetectOptions& options, DetectProfile& profile) {
  std::vector<Detection> found;
  for_each_search(plan, image, options, profile, [&](Search& search) {
    std::vector<Candidate> candidates = propose_all(search, profile);
    Stopwatch watch;
    for (Detection& d : select(search, std::move(candidates), profile)) {
      d.box = search.pyramid->reported(d.box);
      found.push_back(std::move(d));
    }
    profile.selection += watch.lap();
  });
  std::stable_sort(found.begin(), found.end(), [](auto& a, auto& b) {
    return a.score != b.score ? a.score > b.score : a.model < b.model;
  });
  if (options.rivals) found = without_rivalled(plan.grammar, std::move(found));
  for (Detection& d : found) {
    d.box = half_open(d.box);
    for (Placement& p : d.roots) p.box = half_open(p.box);
    for (Placement& p : d.parts) p.box = half_open(p.box);
  }
  return found;
}

}  // namespace sparselets::detail
