// Detection grammars. A star model is the simplest kind: one symbol with a rule per component.
//
// Positions are top-left cells in a level's own coordinates, so the padding has negative ones.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "banks/arithmetic.hpp"
#include "detection/bytes.hpp"
#include "sparselets/bank.hpp"
#include "support/buffer.hpp"
#include "support/rect.hpp"

namespace sparselets::detail {

inline constexpr int kMaxDepth = 2;  // octaves between a start symbol and its finest filter

inline constexpr int kMaxReach = 256;  // cells that a part may move

// A term that depends on which of a model's octaves a level is in: first, second or later.
using OctaveBias = std::array<double, 3>;

struct Filter {
  int bank, index, rows, cols;
  const float* weights;  // the original's where the model has them, to place and to rescore
  std::ptrdiff_t row_stride;
  float bias;
  // padding_sums[i * sums_stride + j] is the response to padding of the cells above i and left of
  // j.
  const float* padding_sums;
  int sums_stride;
  float on_padding;  // the scanned bank's response to nothing but padding
  float span;        // no two responses differ by more
  float slack;       // how far a response may lie above the best one that the scan saw
};

// The cost of moving a part by d = anchor - placement along one axis.
struct Spring {
  double quadratic = 0, linear = 0;
  int reach = 0;     // no useful move is longer
  int cheapest = 0;  // move

  double cost(int d) const { return (quadratic * d + linear) * d; }

  // The longest move that can win when the responses differ by at most `span` and the nearest
  // one may be `gap` cells away.
  int radius(double span, int gap, int limit) const;
};

struct Edge {
  int rule;
  bool to_filter;
  int target;  // a filter or a symbol
  int ay, ax, octaves;
  Spring y, x;
  bool rigid;
  OctaveBias bias;
  std::array<std::array<double, 4>, 2> regression;  // of the box on the filter's x and y offsets

  int step() const { return 1 << octaves; }
  int anchor_y(int parent) const { return step() * (parent + 1) - 1 + ay; }
  int anchor_x(int parent) const { return step() * (parent + 1) - 1 + ax; }

  // The anchors of some parent positions, and the parent positions with anchors in a rectangle.
  Rect anchors(const Rect& parents) const;
  Rect parents(const Rect& anchors) const;
};

struct Rule {
  int symbol;
  int rows, cols, shift_y, shift_x;  // the detection window of a start rule
  OctaveBias bias;
  std::array<double, 4> regression;
  int first_edge = 0, last_edge = 0;
};

struct Symbol {
  int first_rule = 0, last_rule = 0;
};

// A symbol, `depth` octaves finer than the start symbol.
struct Use {
  int symbol, depth;
};

struct Model {
  int start, cell, levels_per_octave, pad_rows, pad_cols;
  int first_level, first_start_level;  // of its pyramid, and the first that gives detections
  bool regresses;
  double threshold;
  double margin;    // by which sparselets may under-score a detection of the original
  double rounding;  // the same for 16-bit arithmetic; if both are 0, the scan's scores are final
  int min_rows, min_cols;  // of its filters
  int depth;               // octaves between the start symbol and the finest filter
  std::vector<Use> uses;   // parents before children

  // The positions of a filter within a padded level, and those that any of the model's maps has.
  Rect fitting(const Rect& extent, int rows, int cols) const {
    return {-pad_rows - 1, -pad_cols - 1, extent.y1 + pad_rows + 2 - rows,
            extent.x1 + pad_cols + 2 - cols};
  }
  Rect domain(const Rect& extent) const { return fitting(extent, min_rows, min_cols); }
  double bias(const OctaveBias& terms, int level) const {
    return terms[std::min((level - first_level) / levels_per_octave, 2)];
  }
};

struct Grammar {
  explicit Grammar(const Arrays& arrays);

  std::vector<std::string> classes;
  std::vector<Model> models;
  std::vector<Symbol> symbols;  // children before parents
  std::vector<Rule> rules;
  std::vector<Edge> edges;
  std::vector<Filter> filters;
  std::vector<ByteFilter> byte_filters;  // by filter
  std::vector<Bank> banks;               // the roots, then the parts of each size
  Arithmetic arithmetic;                 // of the scans
  std::vector<bool> gives_shorts;        // by bank
  std::vector<Buffer<>> weights;
};

}  // namespace sparselets::detail
