// Each rule has one score map per tile. Filter responses are deformed and added into those maps
// as the banks produce them; symbols are then resolved from the leaves up.
#include "detection/propose.hpp"

#include <cmath>
#include <limits>
#include <map>
#include <tuple>

#include "banks/scanner.hpp"
#include "detection/deform.hpp"
#include "detection/shortlist.hpp"
#include "support/parallel.hpp"
#include "support/stopwatch.hpp"

namespace sparselets::detail {
namespace {

constexpr float kLowest = -std::numeric_limits<float>::infinity();

// A symbol on one level of one tile.
struct Node {
  int tile, model, symbol, depth, level;
  Rect needed = {};
  int first_map = 0;  // one for each rule, then the symbol's own
};

// A filter whose responses go into a rule's map.
struct Link {
  int index;  // in the bank
  int node, map, edge, window;
};

// One bank's share of the work.
struct BankWork {
  std::map<std::pair<int, int>, int> window_of;  // by tile and depth
  std::vector<Rect> windows;
  std::vector<Link> links;
};

class Proposer {
 public:
  Proposer(Search& search, DetectProfile& profile)
      : s_(search),
        plan_(search.plan),
        g_(plan_.grammar),
        profile_(profile),
        work_(plan_.banks.size()) {}

  void plan(int tile, int model);
  void allocate();
  void scan(int bank);
  void keep_bases();
  void resolve();

 private:
  int child_level(const Node& node, const Edge& e) const {
    return s_.level(s_.tiles[node.tile], node.depth + e.octaves);
  }
  bool proposes(int model) const { return plan_.classes[model].mode == Mode::kProposed; }

  // Proposals leave out unlikely moves. Rescoring then searches them all.
  int reach(const Node& node, const MoveRange& moves) const {
    const int likely = g_.models[node.model].rescoring.reach;
    return proposes(node.model) ? std::min(moves.reach, likely) : moves.reach;
  }
  void link(int node, int edge, const Rect& read);
  int child_node(int parent, const Edge& e) const;
  template <class T>
  void add_filter(const Link& link, const T* responses, float unit, const Rect& stored);
  void collect(const Node& node);

  Search& s_;
  const Plan& plan_;
  const Grammar& g_;
  DetectProfile& profile_;
  std::vector<Node> nodes_;
  std::vector<ScoreMap> maps_;
  std::vector<float> biases_;  // by map
  std::vector<BankWork> work_;
  std::size_t floats_ = 0;          // of all maps
  std::ptrdiff_t base_offset_ = 0;  // from a map to its copy before the parts were added
};

int Proposer::child_node(int parent, const Edge& e) const {
  int child = parent + 1;
  while (nodes_[child].symbol != e.target ||
         nodes_[child].depth != nodes_[parent].depth + e.octaves) {
    ++child;
  }
  return child;
}

// Sends a filter's responses at the positions `read` to the next map.
void Proposer::link(int node, int edge, const Rect& read) {
  const Edge& e = g_.edges[edge];
  const FilterSlot& f = g_.filters[e.target];
  BankWork& work = work_[f.bank];
  const auto [entry, added] = work.window_of.try_emplace(
      {nodes_[node].tile, nodes_[node].depth + e.octaves}, int(work.windows.size()));
  if (added) work.windows.emplace_back();
  Rect& window = work.windows[entry->second];
  if (!read.empty()) window = window | read;
  work.links.push_back({f.index, node, int(maps_.size()), edge, entry->second});
}

// Works out, from the start symbol down, which positions each map and each bank must cover.
void Proposer::plan(int tile, int model) {
  const ClassModel& m = g_.models[model];
  const int first = int(nodes_.size()), level = s_.tiles[tile].level;
  for (const Use& use : plan_.classes[model].uses) {
    nodes_.push_back({tile, model, use.symbol, use.depth, s_.level(s_.tiles[tile], use.depth)});
  }
  nodes_[first].needed = s_.tiles[tile].rect & plan_.domain(model, s_.pyramid->extent(level));
  for (int n = first; n < int(nodes_.size()); ++n) {
    Node& node = nodes_[n];
    node.first_map = int(maps_.size());
    Rect covered;
    for (int r = g_.symbols[node.symbol].first_rule; r < g_.symbols[node.symbol].last_rule; ++r) {
      const Rule& rule = g_.rules[r];
      const Rect rect = s_.positions(node.model, rule, node.level, node.needed);
      double bias = rect.empty() ? 0 : m.bias(rule.bias, node.level);
      for (int i = rule.first_edge; i < rule.last_edge && !rect.empty(); ++i) {
        const Edge& e = g_.edges[i];
        const Rect extent = s_.pyramid->extent(child_level(node, e));
        const Rect read =
            e.anchors(rect).grown(reach(node, plan_.edges[i].y), reach(node, plan_.edges[i].x)) &
            plan_.domain(node.model, extent);
        bias += m.bias(e.bias, child_level(node, e));
        if (e.to_filter) {
          link(n, i, read & s_.plan.filters[e.target].touching(extent));
        } else {
          Rect& needed = nodes_[child_node(n, e)].needed;
          needed = needed | read;
        }
      }
      covered = covered | rect;
      maps_.push_back({nullptr, round_up(rect.cols(), 16), rect});
      biases_.push_back(float(bias));
    }
    if (n == first) covered = {};
    maps_.push_back({nullptr, round_up(covered.cols(), 16), covered});
    biases_.push_back(kLowest);
  }
}

void Proposer::allocate() {
  thread_local Buffer<> memory;
  for (const ScoreMap& map : maps_) floats_ += map.rect.rows() * map.stride;
  const auto screens = [&](int model) { return proposes(model); };
  if (std::any_of(s_.models.begin(), s_.models.end(), screens)) base_offset_ = floats_;
  float* next = memory.reserve(floats_ + base_offset_);
  for (std::size_t i = 0; i < maps_.size(); ++i) {
    maps_[i].data = next;
    next = std::fill_n(next, maps_[i].rect.rows() * maps_[i].stride, biases_[i]);
  }
}

template <class T>
void Proposer::add_filter(const Link& link, const T* responses, float unit, const Rect& stored) {
  const Node& node = nodes_[link.node];
  const ClassModel& m = g_.models[node.model];
  const Edge& e = g_.edges[link.edge];
  const FilterPlan& f = plan_.filters[e.target];
  const ScoreMap& map = maps_[link.map];
  const Rect valid = m.fitting(s_.pyramid->extent(child_level(node, e)), f.rows, f.cols);
  const float on_padding = f.prepared->on_padding;
  const T outside = T(std::is_integral_v<T> ? std::rint(on_padding / unit) : on_padding);
  int radius_y = 0, radius_x = 0;
  if (!e.rigid()) {
    T low = outside, high = outside;
    plane_kernels<T>().range(responses, stored.area(), &low, &high);
    s_.tiles[node.tile].peak(e.target, node.depth + e.octaves) = high * unit;
    const float span = (high - low) * unit * (proposes(node.model) ? float(m.rescoring.span) : 1);
    const Rect anchors = e.anchors(map.rect);
    radius_y =
        e.y.radius(span, std::max(anchors.y1 - valid.y1, 0), reach(node, plan_.edges[link.edge].y));
    radius_x =
        e.x.radius(span, std::max(anchors.x1 - valid.x1, 0), reach(node, plan_.edges[link.edge].x));
  }
  add_deformed<T>({responses, stored.cols(), stored, valid, outside, unit}, e, radius_y, radius_x,
                  map);
}

void Proposer::scan(int bank) {
  BankWork& work = work_[bank];
  if (work.links.empty()) return;
  Stopwatch watch;
  const DetectorBank& filters = *plan_.banks[bank];
  const Scanner& scanner = filters.scanner();
  std::vector<bool> wanted(scanner.shape.count);
  for (const Link& link : work.links) wanted[link.index] = true;
  std::stable_sort(work.links.begin(), work.links.end(),
                   [](const Link& a, const Link& b) { return a.index < b.index; });

  Scan scan{std::vector<Window>(work.windows.size()),
            0,
            scanner.shape.count,
            filters.features->cell.padding.data(),
            &wanted,
            plan_.scans[bank].arithmetic,
            s_.convolutions[bank]};
  std::vector<Buffer<>> features(work.windows.size());
  for (const auto& [key, w] : work.window_of) {
    const auto [tile, depth] = key;
    const Rect& positions = work.windows[w];
    const LevelPart part =
        s_.pyramid->part(s_.level(s_.tiles[tile], depth),
                         positions.read_by(scanner.shape.rows, scanner.shape.cols), features[w]);
    scan.windows[w] = {part.view, positions.moved(-part.rect.y0, -part.rect.x0)};
  }
  profile_.pyramid += watch.lap();

  const auto offsets = scan.offsets();
  auto link = work.links.begin();
  if (offsets.back() == 0) {
    for (; link != work.links.end(); ++link) add_filter<float>(*link, nullptr, 1, {});
    return;
  }
  const auto sink = [&](const auto& planes) {
    (filters.role == Role::kRoot ? profile_.roots : profile_.parts) += watch.lap();
    for (; link != work.links.end() && link->index < planes.first + planes.count; ++link) {
      add_filter(*link, planes.of(link->index) + offsets[link->window], planes.unit,
                 work.windows[link->window]);
    }
    profile_.deformation += watch.lap();
  };
  scanner.scan(scan, plan_.scans[bank].gives_shorts ? Sink{sink, sink} : Sink{sink});
}

void Proposer::keep_bases() {
  if (base_offset_ && floats_) std::copy_n(maps_[0].data, floats_, maps_[0].data + base_offset_);
}

void Proposer::collect(const Node& node) {
  std::vector<Candidate>& found = s_.tiles[node.tile].candidates;
  const Symbol& symbol = g_.symbols[node.symbol];
  const int count = symbol.last_rule - symbol.first_rule;
  const ScoreMap* maps = &maps_[node.first_map];
  const double margin = plan_.classes[node.model].margin;
  // Rounding alone leaves a score as close as screening would.
  const Mode mode = plan_.classes[node.model].mode;
  const Certainty certainty = mode == Mode::kProposed  ? Certainty::kProposed
                              : mode == Mode::kRounded ? Certainty::kScreened
                                                       : Certainty::kFinal;
  const auto threshold = float(std::clamp(s_.threshold(node.model) - margin, -3e38, 3e38));
  const double doubted = std::max(s_.threshold(node.model), g_.thresholds[node.model]);
  std::vector<int> hits(node.needed.cols() + 1);
  for (int y = node.needed.y0; y < node.needed.y1; ++y) {
    const std::size_t row = found.size();
    for (int r = 0; r < count; ++r) {
      const Rect& rect = maps[r].rect;
      if (y < rect.y0 || y >= rect.y1) continue;
      const float* scores = maps[r].at(y, rect.x0);
      const int n = kernels().find_above(scores, rect.cols(), threshold, hits.data());
      for (int i = 0; i < n; ++i) {
        const float* score = scores + hits[i];
        const int x = rect.x0 + hits[i];
        if (s_.constrained() &&
            !s_.obeys(node.model, g_.rules[symbol.first_rule + r], node.level, y, x))
          continue;
        const double most =
            mode == Mode::kProposed ? hopeful(*score + margin, doubted) : *score + float(margin);
        found.push_back({float(most), *score, score[base_offset_], node.model,
                         symbol.first_rule + r, node.tile, y, x, certainty});
      }
    }
    // A position belongs to its best rule, the first of equals. Approximate scores cannot tell
    // which that is, so they keep every rule.
    const auto order = [&](const Candidate& c) {
      return std::tuple(c.x, mode == Mode::kExact ? -c.score : 0, c.rule);
    };
    std::sort(found.begin() + row, found.end(),
              [&](auto& a, auto& b) { return order(a) < order(b); });
    const auto beaten = [&](auto& a, auto& b) { return mode == Mode::kExact && a.x == b.x; };
    found.erase(std::unique(found.begin() + row, found.end(), beaten), found.end());
  }
}

void Proposer::resolve() {
  for (int n = int(nodes_.size()) - 1; n >= 0; --n) {
    checkpoint();
    const Node& node = nodes_[n];
    const Symbol& symbol = g_.symbols[node.symbol];
    const int count = symbol.last_rule - symbol.first_rule;
    const ScoreMap& own = maps_[node.first_map + count];
    for (int r = 0; r < count; ++r) {
      const Rule& rule = g_.rules[symbol.first_rule + r];
      const ScoreMap& map = maps_[node.first_map + r];
      if (map.rect.empty()) continue;
      for (int i = rule.first_edge; i < rule.last_edge; ++i) {
        const Edge& e = g_.edges[i];
        if (e.to_filter) continue;
        const Symbol& target = g_.symbols[e.target];
        const ScoreMap& child =
            maps_[nodes_[child_node(n, e)].first_map + target.last_rule - target.first_rule];
        add_deformed<float>({child.data, child.stride, child.rect, child.rect, kLowest}, e,
                            reach(node, plan_.edges[i].y), reach(node, plan_.edges[i].x), map);
      }
      for (int y = map.rect.y0; y < map.rect.y1 && !own.rect.empty(); ++y) {
        const float* from = map.at(y, map.rect.x0);
        float* to = own.at(y, map.rect.x0);
        for (int x = 0; x < map.rect.cols(); ++x) to[x] = std::max(to[x], from[x]);
      }
    }
  }
  for (const Node& node : nodes_) {
    if (node.symbol == g_.models[node.model].start) collect(node);
  }
}

void put_in_order(std::vector<Candidate>& candidates) {
  const auto before = [](const Candidate& a, const Candidate& b) {
    return std::tie(a.model, a.y, a.x, a.rule) < std::tie(b.model, b.y, b.x, b.rule);
  };
  if (!std::is_sorted(candidates.begin(), candidates.end(), before)) {
    std::sort(candidates.begin(), candidates.end(), before);
  }
  candidates.shrink_to_fit();
}

}  // namespace

void propose(Search& search, const std::vector<std::size_t>& tiles, DetectProfile& profile) {
  Stopwatch watch;
  Proposer proposer(search, profile);
  for (const std::size_t index : tiles) {
    Tile& tile = search.tiles[index];
    tile.peaks.assign(search.plan.filters.size() * (kMaxDepth + 1), -kLowest);
    const std::vector<int> left = shortlist(search, int(index), profile);
    watch.lap();
    for (const int model : left) proposer.plan(int(index), model);
    profile.deformation += watch.lap();
  }
  proposer.allocate();
  profile.deformation += watch.lap();
  const auto scan_banks = [&](bool in_base) {
    for (std::size_t bank = 0; bank < search.plan.banks.size(); ++bank) {
      if (search.plan.scans[bank].in_base == in_base) proposer.scan(int(bank));
    }
  };
  scan_banks(true);
  watch.lap();
  proposer.keep_bases();
  profile.deformation += watch.lap();
  scan_banks(false);
  watch.lap();
  proposer.resolve();
  for (const std::size_t index : tiles) put_in_order(search.tiles[index].candidates);
  profile.deformation += watch.lap();
}

}  // namespace sparselets::detail
