// Pyramid, proposals, selection: once for each group of models that can share a pyramid.
#include "sparselets/detector.hpp"

#include <map>
#include <mutex>

#include "banks/scanner.hpp"
#include "detection/propose.hpp"
#include "detection/select.hpp"
#include "support/check.hpp"
#include "support/parallel.hpp"

namespace sparselets {

using namespace detail;

struct Detector::State {
  Grammar grammar;
};

namespace {

// In start positions. Tiles overlap by their parts' reach, so small ones waste work; a position
// takes about 3 KB while it is scanned, so only so many are at once.
constexpr int kTileSide = 192, kTileCells = kTileSide * kTileSide;
constexpr double kJobCells = 4500, kConcurrentCells = 250'000;
constexpr int kKeptPixels = 1 << 21;  // up to here a thread reuses its pyramid's memory
constexpr std::size_t kMaxCandidates = 1 << 25;

// Tiles depend on the image alone, never on the threads, so that results repeat exactly.
// Returns the pyramid levels that they read.
std::vector<bool> lay_tiles(Search& s) {
  std::vector<bool> wanted(s.pyramid.end() - s.pyramid.begin());
  for (int level = s.pyramid.begin(); level < s.pyramid.end(); ++level) {
    Rect all;
    for (const int index : s.models) {
      const Model& m = s.grammar.models[index];
      if (!s.scans(m, level)) continue;
      all = all | m.domain(s.pyramid.extent(level));
      for (int used = level, depth = 0; depth <= m.depth && used >= m.first_level; ++depth) {
        wanted[used - s.pyramid.begin()] = true;
        used -= m.levels_per_octave;
      }
    }
    if (all.empty()) continue;
    // A level that is short one way gets tiles that are long the other, for fewer seams.
    const auto even = [](int n, int most) { return ceil_div(n, ceil_div(n, most)); };
    const int rows = even(all.rows(), std::max(kTileSide, kTileCells / all.cols()));
    for (const Rect& rect : all.split(rows, even(all.cols(), kTileCells / rows))) {
      s.tiles.push_back({level, rect, {}, {}});
    }
  }
  return wanted;
}

std::vector<Candidate> propose_all(Search& s, DetectProfile& profile) {
  if (s.tiles.empty()) return {};
  std::vector<double> costs;
  for (const Tile& tile : s.tiles) {
    costs.push_back(double((tile.rect & s.pyramid.extent(tile.level).grown(3, 3)).area()) + 1);
  }
  const auto jobs = share_out(costs, kJobCells);
  const double largest = std::max(kJobCells, *std::max_element(costs.begin(), costs.end()));
  std::mutex mutex;
  std::size_t total = 0;
  parallel_for(
      jobs.size(),
      [&](std::size_t job) {
        DetectProfile own;
        propose(s, jobs[job], own);
        const std::lock_guard lock(mutex);
        profile.pyramid += own.pyramid, profile.roots += own.roots, profile.parts += own.parts;
        profile.deformation += own.deformation;
        for (const std::size_t tile : jobs[job]) total += s.tiles[tile].candidates.size();
        require(total <= kMaxCandidates, "more than ", kMaxCandidates,
                " positions pass the threshold; raise it or set min_size");
      },
      int(kConcurrentCells / largest));
  std::vector<Candidate> candidates;
  candidates.reserve(total);
  for (Tile& tile : s.tiles) {
    candidates.insert(candidates.end(), tile.candidates.begin(), tile.candidates.end());
    std::vector<Candidate>().swap(tile.candidates);
  }
  profile.candidates += total;
  return candidates;
}

}  // namespace

Detector::Detector(const Arrays& arrays) : state_(new State{Grammar(arrays)}) {}

Detector Detector::load(const std::string& path) { return Detector(read_model(path)); }

const std::vector<std::string>& Detector::classes() const { return state_->grammar.classes; }

std::vector<Detection> Detector::detect(const ImageView& image, const DetectOptions& options,
                                        DetectProfile* profile) const {
  const Grammar& g = state_->grammar;
  require(options.thresholds.empty() || options.thresholds.size() == g.models.size(), "expected ",
          g.models.size(), " thresholds, one per class, got ", options.thresholds.size());
  for (const double threshold : options.thresholds)
    require(!std::isnan(threshold), "a threshold is NaN");
  require(options.min_size >= 0 && options.min_size <= options.max_size,
          "expected 0 <= min_size <= max_size, got ", options.min_size, " and ", options.max_size);
  for (const Bank& bank : g.banks) bank.scanner().prepare(g.arithmetic);

  std::map<std::pair<int, int>, std::vector<int>> groups;
  for (std::size_t i = 0; i < g.models.size(); ++i) {
    groups[{g.models[i].cell, g.models[i].levels_per_octave}].push_back(int(i));
  }
  DetectProfile spent;
  std::vector<Detection> found;
  for (const auto& [key, models] : groups) {
    Stopwatch watch;
    const bool extra_octave = std::any_of(models.begin(), models.end(),
                                          [&](int m) { return g.models[m].first_level < 0; });
    Search search{g, options, image, models, Pyramid(image, key.first, key.second, extra_octave),
                  {}};
    // Features of a smaller image are all padding, on which a model's bias alone would decide.
    if (search.pyramid.extent(key.second).empty()) continue;
    thread_local Buffer<> kept;
    Buffer<> own, &features = std::int64_t{image.rows} * image.cols <= kKeptPixels ? kept : own;
    search.pyramid.compute(lay_tiles(search), options.pyramid_bytes, features);
    spent.pyramid += watch.lap();
    std::vector<Candidate> candidates = propose_all(search, spent);
    watch.lap();
    for (Detection& d : select(search, std::move(candidates), spent)) found.push_back(std::move(d));
    spent.selection += watch.lap();
  }
  std::stable_sort(found.begin(), found.end(), [](auto& a, auto& b) {
    return a.score != b.score ? a.score > b.score : a.model < b.model;
  });
  for (Detection& d : found) {
    d.box.x1 -= 1, d.box.y1 -= 1;
    for (Placement& p : d.parts) p.box.x1 -= 1, p.box.y1 -= 1;
  }
  if (profile) *profile = spent;
  return found;
}

}  // namespace sparselets
