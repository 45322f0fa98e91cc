// The model: a detection grammar for each class. It says what a detection scores, not how to find
// it. A star model is the simplest kind: one symbol with a rule per component.
//
// Positions are top-left cells in a level's own coordinates, so the padding has negative ones.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "features/pyramid.hpp"
#include "support/rect.hpp"

namespace sparselets::detail {

inline constexpr int kMaxDepth = 2;    // octaves between a start symbol and its finest filter
inline constexpr int kMaxReach = 256;  // cells that a part may move
inline constexpr int kUnbounded = -1;  // as a reach: only the responses bound the moves

// A term that depends on which of a class's octaves a level is in: first, second or later.
using OctaveBias = std::array<double, 3>;

// Weights of one input on a box's x1, y1, x2 and y2, in shares of its width or height.
using BoxWeights = std::array<double, 4>;

// Where a filter's weights are kept. It fills the top-left corner of its bank's shape.
struct FilterSlot {
  int bank = 0, index = 0;
  int rows = 0, cols = 0;
};

// The cost of moving a part by d = anchor - placement along one axis.
struct Deformation {
  double quadratic = 0, linear = 0;

  double cost(int d) const { return (quadratic * d + linear) * d; }

  // The longest move that can win when the responses differ by at most `span` and the nearest
  // one may be `gap` cells away.
  int radius(double span, int gap, int limit) const;
};

// Places a filter or an earlier symbol near an anchor.
struct Edge {
  bool to_filter = true;
  int target = 0;
  int offset_y = 0, offset_x = 0, octaves = 0;  // of the anchor
  Deformation y, x;
  int reach = 0;  // the longest move
  OctaveBias bias = {};
  BoxWeights regression_x = {}, regression_y = {};  // on the filter's offset from the box's centre

  bool rigid() const { return reach == 0; }
  int step() const { return 1 << octaves; }
  int anchor_y(int parent) const { return step() * (parent + 1) - 1 + offset_y; }
  int anchor_x(int parent) const { return step() * (parent + 1) - 1 + offset_x; }

  // The anchors of some parent positions, and the parent positions with anchors in a rectangle.
  Rect anchors(const Rect& parents) const;
  Rect parents(const Rect& anchors) const;
};

// Adds a bias to the scores of its edges.
struct Rule {
  int symbol = 0;
  int first_edge = 0, last_edge = 0;
  OctaveBias bias = {};

  // The rest describes the detections of a start rule.
  CellBox window;    // relative to the rule's position
  double angle = 0;  // in degrees, anticlockwise
  BoxWeights regression = {};
  int regressor = -1;  // the first of four filters whose responses add to `regression`
};

// Scores the best of its rules.
struct Symbol {
  int first_rule = 0, last_rule = 0;
};

// A box goes if a better one of its class passes any of these limits. A limit of 1 never does.
struct Suppression {
  double overlap = 1;      // intersection over union
  double covered = 0.5;    // the share of the worse box inside the better one
  double covering = 1;     // the share of the better box inside the worse one
  bool enclosing = false;  // whether the rectangle around both stands in for their union
};

// A detection's probability is the logistic function of slope * score + offset.
struct Calibration {
  double slope = 0;  // 0 where there is none
  double offset = 0;

  // Without a calibration, the score stands in.
  double log_odds(double score) const { return slope > 0 ? slope * score + offset : score; }
};

// A survivor's box becomes the mean of its class's candidates that overlap it, each weighted by the
// logistic function of its score.
struct Voting {
  double overlap = 0;  // the least intersection over union; 0 for no voting
  double floor = 0;    // only higher scores vote, whatever the threshold
};

// Windows smaller than `below` lose `rate` of their score for each octave.
struct SizePenalty {
  double below = 0, rate = 0;
};

// The classes that cannot share an object with one class.
struct Rivals {
  std::vector<int> classes;
  double overlap = 0.5;  // its detections suppress theirs above this intersection over union
};

struct ClassModel {
  int start = 0;  // symbol
  PyramidSpec pyramid;
  int pad_rows = 0, pad_cols = 0;  // filters may stick out of a level by one cell more
  int first_octave = 0;            // that gives detections
  double min_size = 0, max_size = 0;
  SizePenalty size_penalty;
  bool regresses = false;
  bool regresses_first = false;  // suppression and the sizes then apply to the regressed boxes
  Voting voting;
  bool clips = true;  // its boxes to the image
  Suppression suppression;
  Calibration calibration;

  int first_level() const { return pyramid.extra_octave ? -pyramid.levels_per_octave : 0; }
  int first_start_level() const { return first_level() + first_octave * pyramid.levels_per_octave; }

  // The positions of a filter within a padded level.
  Rect fitting(const Rect& extent, int rows, int cols) const {
    return {-pad_rows - 1, -pad_cols - 1, extent.y1 + pad_rows + 2 - rows,
            extent.x1 + pad_cols + 2 - cols};
  }
  double bias(const OctaveBias& terms, int level) const {
    return terms[std::min((level - first_level()) / pyramid.levels_per_octave, 2)];
  }
};

template <class T>
struct Span {
  const T *first, *last;

  const T* begin() const { return first; }
  const T* end() const { return last; }
  int size() const { return int(last - first); }
  const T& operator[](int i) const { return first[i]; }
};

struct Grammar {
  // By class.
  std::vector<std::string> names;
  std::vector<double> thresholds, recall_thresholds;
  std::vector<ClassModel> models;
  std::vector<Rivals> rivals;

  std::vector<Symbol> symbols;  // by class, children before parents
  std::vector<Rule> rules;
  std::vector<Edge> edges;
  std::vector<FilterSlot> filters;

  // The rules of a class's start symbol.
  Span<Rule> components(int model) const {
    const Symbol& start = symbols[models[model].start];
    return {rules.data() + start.first_rule, rules.data() + start.last_rule};
  }
  Span<Edge> children(const Rule& rule) const {
    return {edges.data() + rule.first_edge, edges.data() + rule.last_edge};
  }
  int number(const Rule& rule) const { return int(&rule - rules.data()); }
  int number(const Edge& edge) const { return int(&edge - edges.data()); }
};

}  // namespace sparselets::detail
