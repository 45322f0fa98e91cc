// What the stages of one detection share.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "detection/plan/plan.hpp"
#include "sparselets/detector.hpp"

namespace sparselets::detail {

enum class Stage : char { kProposed, kScreened, kRescored };

struct Candidate {
  float score;  // until it is rescored, the most that it is expected to reach
  float proposal;
  int model, rule, tile, y, x;
  Stage stage;
};

// Some start positions on one level: the unit of scanning and of rescoring.
struct Tile {
  int level;
  Rect rect;
  std::vector<float> peaks = {};           // best response that the scan saw, by filter and depth
  std::vector<Candidate> candidates = {};  // by model, row, column and rule

  float& peak(int filter, int depth) { return peaks[filter * (kMaxDepth + 1) + depth]; }
  float peak(int filter, int depth) const { return peaks[filter * (kMaxDepth + 1) + depth]; }
};

// A search of one pyramid by the classes that share it.
struct Search {
  const Plan& plan;
  const DetectOptions& options;
  ImageView image;
  std::vector<int> models;
  std::unique_ptr<Pyramid> pyramid;
  std::vector<Tile> tiles = {};
  std::vector<std::optional<ConvolutionPlan>> convolutions = {};  // by bank, unless the usual one

  bool regresses_first(int model) const {
    return options.regress && plan.grammar.models[model].regresses_first;
  }

  // Detections score above the first. Candidates score above the second, which is lower where
  // they vote on boxes.
  double asked_threshold(int model) const {
    return options.thresholds.empty() ? plan.grammar.thresholds[model] : options.thresholds[model];
  }
  double threshold(int model) const {
    const Voting& voting = plan.grammar.models[model].voting;
    const bool votes = voting.overlap > 0 && options.regress;
    return votes ? std::min(asked_threshold(model), voting.floor) : asked_threshold(model);
  }

  // The level `depth` octaves finer than a tile's.
  int level(const Tile& tile, int depth) const {
    return tile.level - depth * pyramid->spec.levels_per_octave;
  }

  // The measure of a tile's work.
  double cells(const Tile& tile) const {
    return double((tile.rect & pyramid->extent(tile.level).grown(3, 3)).area()) + 1;
  }

  struct Sizes {
    double least, most;

    bool hold(double size) const { return size >= least && size <= most; }
  };
  Sizes sizes(int model) const;

  // A rule's own bias on a level. That of a start rule includes its class's size penalty.
  double bias(int model, const Rule& rule, int level) const;

  // Whether a start rule's window on this level can give a box of a size that is wanted.
  bool admits(int model, const Rule& rule, int level) const;
  bool scans(int model, int level) const;

  // The bounds of a scan's candidates are inflated from here on.
  double confident(int model) const {
    return std::max(threshold(model), plan.grammar.thresholds[model]);
  }

  // The positions of a rule, among those `needed`, at which every child's anchor has a score.
  Rect positions(int model, const Rule& rule, int level, const Rect& needed) const;

  // The box of a start rule at a position.
  Box window(const Rule& rule, int level, int y, int x) const {
    return pyramid->box(level,
                        {y + rule.window.y, x + rule.window.x, rule.window.rows, rule.window.cols});
  }

  // Cuts a box to the image if the class does so. Returns whether any of it is left.
  bool clip(int model, Box& box) const;

  // Whether a window is near the box, and clear of those, that the options may give.
  bool obeys(int model, const Rule& rule, int level, int y, int x) const;
};

}  // namespace sparselets::detail
