// What the stages of one detection share.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "detection/plan.hpp"
#include "sparselets/detector.hpp"

namespace sparselets::detail {

enum class Certainty : char { kProposed, kScreened, kFinal };

struct Candidate {
  float score;  // until it is final, the most that it is expected to reach
  float proposal;
  float base;  // the proposal's biases, and the exact roots among its rule's own children
  int model, rule, tile, y, x;
  Certainty certainty;
};

// Bounds are fitted near the threshold, and strong candidates exceed them more often. Those are
// few, so they get the benefit of the doubt and are not suppressed unseen.
inline double hopeful(double bound, double threshold) {
  return bound > threshold && std::isfinite(threshold) ? bound + 0.25 * (bound - threshold) : bound;
}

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

  // Whether a start rule's window on this level can give a box of a size that is wanted.
  bool admits(int model, const Rule& rule, int level) const;
  bool scans(int model, int level) const;

  // The positions of a rule, among those `needed`, at which every child's anchor has a score.
  Rect positions(int model, const Rule& rule, int level, const Rect& needed) const;

  // The box of a start rule at a position, and whether any of it is left after clipping.
  bool window(int model, const Rule& rule, int level, int y, int x, Box& box) const;

  // Whether the options hold detections to or from some boxes, and whether a window obeys them.
  bool constrained() const { return options.within || !options.avoid.empty(); }
  bool obeys(int model, const Rule& rule, int level, int y, int x) const;
};

}  // namespace sparselets::detail
