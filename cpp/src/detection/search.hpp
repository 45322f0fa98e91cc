// What the stages of one detection share.
#pragma once

#include <chrono>
#include <cmath>
#include <vector>

#include "detection/grammar.hpp"
#include "features/pyramid.hpp"
#include "sparselets/detector.hpp"

namespace sparselets::detail {

enum class Certainty : char { kProposed, kScreened, kFinal };

struct Candidate {
  float score;  // until it is final, the most that it is expected to reach
  float proposal;
  float base;  // the proposal's biases, and the roots among its rule's own children
  int model, rule, tile, y, x;
  Certainty certainty;
};

// Some start positions on one level: the unit of scanning and of rescoring.
struct Tile {
  int level;
  Rect rect;
  std::vector<float> peaks;           // best response that the scan saw, by filter and depth
  std::vector<Candidate> candidates;  // by model, row, column and rule

  float& peak(int filter, int depth) { return peaks[filter * (kMaxDepth + 1) + depth]; }
  float peak(int filter, int depth) const { return peaks[filter * (kMaxDepth + 1) + depth]; }
};

// A search of one pyramid by the models that share it.
struct Search {
  const Grammar& grammar;
  const DetectOptions& options;
  ImageView image;
  std::vector<int> models;
  Pyramid pyramid;
  std::vector<Tile> tiles;

  double threshold(int model) const {
    return options.thresholds.empty() ? grammar.models[model].threshold : options.thresholds[model];
  }

  // Side of a cell in image pixels.
  double cell_pixels(int level) const {
    return grammar.models[models[0]].cell / pyramid.scale(level);
  }

  // Whether a start rule's window on this level has a size that the caller wants.
  bool admits(const Rule& rule, int level) const {
    const double size = std::sqrt(rule.rows * rule.cols) * cell_pixels(level);
    return size >= options.min_size && size <= options.max_size;
  }

  bool scans(const Model& model, int level) const {
    const Symbol& start = grammar.symbols[model.start];
    return level >= model.first_start_level &&
           std::any_of(&grammar.rules[start.first_rule], &grammar.rules[start.last_rule - 1] + 1,
                       [&](const Rule& rule) { return admits(rule, level); });
  }
};

class Stopwatch {
 public:
  // Seconds since the last lap.
  double lap() {
    const auto before = last_;
    last_ = std::chrono::steady_clock::now();
    return std::chrono::duration<double>(last_ - before).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace sparselets::detail
