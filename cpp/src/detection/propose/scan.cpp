#include "detection/propose/scan.hpp"

#include <tuple>

#include "support/parallel.hpp"
#include "support/stopwatch.hpp"

namespace sparselets::detail {

constexpr float kLowest = -INFINITY;

int GrammarScan::child_node(int parent, const Edge& e) const {
  int child = parent + 1;
  while (nodes_[child].symbol != e.target ||
         nodes_[child].depth != nodes_[parent].depth + e.octaves) {
    ++child;
  }
  return child;
}

// Sends a filter's responses at the positions `read` to the next map.
void GrammarScan::link(int node, int edge, const Rect& read) {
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
void GrammarScan::add(int tile, int model, const ScanRequest& request) {
  const ClassModel& m = g_.models[model];
  const int first = int(nodes_.size()), level = search.tiles[tile].level;
  for (const Use& use : plan_.classes[model].uses) {
    nodes_.push_back(
        {tile, model, use.symbol, use.depth, search.level(search.tiles[tile], use.depth), request});
  }
  nodes_[first].needed =
      search.tiles[tile].rect & plan_.domain(model, search.pyramid->extent(level));
  for (int n = first; n < int(nodes_.size()); ++n) {
    Node& node = nodes_[n];
    node.first_map = int(maps_.size());
    Rect covered;
    for (int r = g_.symbols[node.symbol].first_rule; r < g_.symbols[node.symbol].last_rule; ++r) {
      const Rule& rule = g_.rules[r];
      const Rect rect = search.positions(node.model, rule, node.level, node.needed);
      double bias = rect.empty() ? 0 : search.bias(node.model, rule, node.level);
      for (int i = rule.first_edge; i < rule.last_edge && !rect.empty(); ++i) {
        const Edge& e = g_.edges[i];
        const Rect extent = search.pyramid->extent(child_level(node, e));
        const Rect read =
            e.anchors(rect).grown(reach(node, plan_.edges[i].y), reach(node, plan_.edges[i].x)) &
            plan_.domain(node.model, extent);
        bias += m.bias(e.bias, child_level(node, e));
        if (e.to_filter) {
          link(n, i, read & plan_.filters[e.target].touching(extent));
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

template <class T>
void GrammarScan::add_filter(const Link& link, const T* responses, float unit, const Rect& stored) {
  const Node& node = nodes_[link.node];
  const ClassModel& m = g_.models[node.model];
  const Edge& e = g_.edges[link.edge];
  const FilterPlan& f = plan_.filters[e.target];
  const ScoreMap& map = maps_[link.map];
  const Rect valid = m.fitting(search.pyramid->extent(child_level(node, e)), f.rows, f.cols);
  const float on_padding = f.prepared->on_padding;
  const T outside = T(std::is_integral_v<T> ? std::rint(on_padding / unit) : on_padding);
  int radius_y = 0, radius_x = 0;
  if (!e.rigid()) {
    T low = outside, high = outside;
    plane_kernels<T>().range(responses, stored.area(), &low, &high);
    search.tiles[node.tile].peak(e.target, node.depth + e.octaves) = high * unit;
    const float span = (high - low) * unit * node.request.span;
    const Rect anchors = e.anchors(map.rect);
    radius_y =
        e.y.radius(span, std::max(anchors.y1 - valid.y1, 0), reach(node, plan_.edges[link.edge].y));
    radius_x =
        e.x.radius(span, std::max(anchors.x1 - valid.x1, 0), reach(node, plan_.edges[link.edge].x));
  }
  add_deformed<T>({responses, stored.cols(), stored, valid, outside, unit}, e, radius_y, radius_x,
                  map);
}

void GrammarScan::scan(int bank) {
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
            search.convolutions[bank]};
  std::vector<Buffer<>> features(work.windows.size());
  for (const auto& [key, w] : work.window_of) {
    const auto [tile, depth] = key;
    const Rect& positions = work.windows[w];
    const LevelPart part = search.pyramid->part(
        search.level(search.tiles[tile], depth),
        positions.read_by(scanner.shape.rows, scanner.shape.cols), features[w]);
    scan.windows[w] = {part.view, positions.moved(-part.rect.y0, -part.rect.x0)};
  }
  profile.pyramid += watch.lap();

  const auto offsets = scan.offsets();
  auto link = work.links.begin();
  if (offsets.back() == 0) {
    for (; link != work.links.end(); ++link) add_filter<float>(*link, nullptr, 1, {});
    return;
  }
  const auto sink = [&](const auto& planes) {
    (filters.role == Role::kRoot ? profile.roots : profile.parts) += watch.lap();
    for (; link != work.links.end() && link->index < planes.first + planes.count; ++link) {
      add_filter(*link, planes.of(link->index) + offsets[link->window],
                 planes.units ? planes.units[link->index] : 1, work.windows[link->window]);
    }
    profile.deformation += watch.lap();
  };
  scanner.scan(scan, plan_.scans[bank].gives_shorts ? Sink{sink, sink} : Sink{sink});
}

void GrammarScan::collect(const Node& node) {
  std::vector<Candidate>& found = search.tiles[node.tile].candidates;
  const Symbol& symbol = g_.symbols[node.symbol];
  const int count = symbol.last_rule - symbol.first_rule;
  const ScoreMap* maps = &maps_[node.first_map];
  const double margin = plan_.classes[node.model].margin;
  const Stage stage = node.request.stage;
  const auto threshold = float(std::clamp(search.threshold(node.model) - margin, -3e38, 3e38));
  const double confident = stage == Stage::kProposed ? search.confident(node.model) : INFINITY;
  std::vector<int> hits(node.needed.cols() + 1);
  for (int y = node.needed.y0; y < node.needed.y1; ++y) {
    const std::size_t row = found.size();
    for (int r = 0; r < count; ++r) {
      const Rect& rect = maps[r].rect;
      if (y < rect.y0 || y >= rect.y1) continue;
      const float* scores = maps[r].at(y, rect.x0);
      const int n = kernels().best.find_over_one(scores, threshold, rect.cols(), hits.data());
      for (int i = 0; i < n; ++i) {
        const float score = scores[hits[i]];
        const int x = rect.x0 + hits[i];
        if (!search.obeys(node.model, g_.rules[symbol.first_rule + r], node.level, y, x)) continue;
        const double most = plan_.settings[node.model].inflated(score + margin, confident);
        found.push_back(
            {float(most), score, node.model, symbol.first_rule + r, node.tile, y, x, stage});
      }
    }
    // A position belongs to its best rule, the first of equals. Approximate scores cannot tell
    // which that is, so they keep every rule.
    const auto order = [&](const Candidate& c) {
      return std::tuple(c.x, stage == Stage::kRescored ? -c.score : 0, c.rule);
    };
    std::sort(found.begin() + row, found.end(),
              [&](auto& a, auto& b) { return order(a) < order(b); });
    const auto beaten = [&](auto& a, auto& b) { return stage == Stage::kRescored && a.x == b.x; };
    found.erase(std::unique(found.begin() + row, found.end(), beaten), found.end());
    profile.candidates += found.size() - row;
  }
}

void GrammarScan::resolve() {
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

void GrammarScan::run() {
  Stopwatch watch;
  std::size_t floats = 0;
  for (const ScoreMap& map : maps_) floats += map.rect.rows() * map.stride;
  thread_local Buffer<> memory;
  float* next = memory.reserve(floats);
  for (std::size_t i = 0; i < maps_.size(); ++i) {
    maps_[i].data = next;
    next = std::fill_n(next, maps_[i].rect.rows() * maps_[i].stride, biases_[i]);
  }
  profile.deformation += watch.lap();
  for (int bank = 0; bank < int(work_.size()); ++bank) scan(bank);
  watch.lap();
  resolve();
  profile.deformation += watch.lap();
}

}  // namespace sparselets::detail
