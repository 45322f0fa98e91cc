// How a grammar is run on its banks: the proposers, the precision and the bounds that follow.
#pragma once

#include "detection/plan/points.hpp"

namespace sparselets::detail {

// The moves of a part along one axis.
struct MoveRange {
  int reach = 0;  // no useful move is longer
  int cheapest = 0;
};

struct EdgePlan {
  MoveRange y, x;
};

struct FilterPlan : FilterSlot {
  const PreparedFilter* prepared = nullptr;
  Role role = Role::kRoot;
  int read_rows = 0, read_cols = 0;  // more than its size only where sparselets blur its edges
  float slack = 1e-4f;               // how far a response may lie above the best that the scan saw

  // The positions on a level beyond which it sees only padding, and its response is a constant.
  Rect touching(const Rect& extent) const {
    return {1 - read_rows, 1 - read_cols, extent.y1, extent.x1};
  }
};

struct BankPlan {
  Arithmetic arithmetic;
  bool gives_shorts = false;
};

// A symbol, `depth` octaves finer than the start symbol.
struct Use {
  int symbol, depth;
};

// The work that a class does not share: cost.hpp.
struct ClassCosts {
  double scan = 0, scan_alone = 0;            // the second includes what classes would share
  std::vector<double> estimates, candidates;  // by point; the second is of one candidate
};

struct ClassPlan {
  ProposerKind proposer = ProposerKind::kExactScan;  // also where the saved one does not apply
  bool rounded = false;                              // whether it is scanned in 16 bits
  double margin = 0;  // by which the scan may under-score a detection, rounding included
  int min_rows = kMaxFilterSide, min_cols = kMaxFilterSide;  // of its filters
  int depth = 0;                  // octaves between the start symbol and the finest filter
  std::vector<Use> uses;          // parents before children
  std::vector<PointPlan> points;  // none unless it is a star model, all on nested atoms
  ClassCosts costs;
};

struct Plan {
  // Leaves the classes' costs to add_costs.
  Plan(const Arrays& arrays, DetectorBanks filter_banks);

  // The positions that any of a class's score maps has on a level.
  Rect domain(int model, const Rect& extent) const {
    return grammar.models[model].fitting(extent, classes[model].min_rows, classes[model].min_cols);
  }

  DetectorBanks banks;
  Grammar grammar;
  std::vector<SearchSettings> settings;  // by class

  // Each in the order of the grammar's list.
  std::vector<ClassPlan> classes;
  std::vector<EdgePlan> edges;
  std::vector<FilterPlan> filters;
  std::vector<BankPlan> scans;  // by bank
  std::vector<AtomSource> sources;
};

}  // namespace sparselets::detail
