// Each rule has one score map per tile. Filter responses are deformed and added into those maps
// as the banks produce them; symbols are then resolved from the leaves up.
#pragma once

#include <map>

#include "detection/plan/search.hpp"
#include "detection/propose/deform.hpp"

namespace sparselets::detail {

struct ScanRequest {
  Stage stage;  // what the scan's scores are worth

  // Moves are left out if they are longer, or cost more than this share of the responses' range.
  int reach = kMaxReach;
  float span = 1;
};

class GrammarScan {
 public:
  GrammarScan(Search& s, DetectProfile& spent)
      : search(s), profile(spent), plan_(s.plan), g_(plan_.grammar), work_(plan_.banks.size()) {}

  void add(int tile, int model, const ScanRequest& request);

  // Gives the tiles the candidates of all the classes that were added.
  void run();

  Search& search;
  DetectProfile& profile;

 private:
  // A symbol on one level of one tile.
  struct Node {
    int tile, model, symbol, depth, level;
    ScanRequest request;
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

  int child_level(const Node& node, const Edge& e) const {
    return search.level(search.tiles[node.tile], node.depth + e.octaves);
  }
  static int reach(const Node& node, const MoveRange& moves) {
    return std::min(moves.reach, node.request.reach);
  }
  int child_node(int parent, const Edge& e) const;
  void link(int node, int edge, const Rect& read);
  template <class T>
  void add_filter(const Link& link, const T* responses, float unit, const Rect& stored);
  void scan(int bank);
  void resolve();
  void collect(const Node& node);

  const Plan& plan_;
  const Grammar& g_;
  std::vector<Node> nodes_;
  std::vector<ScoreMap> maps_;
  std::vector<float> biases_;  // by map
  std::vector<BankWork> work_;
};

}  // namespace sparselets::detail
