// Estimates of the scores of star models on one tile, a rule at a time.
#pragma once

#include "detection/plan/cost.hpp"
#include "detection/propose/atom_planes.hpp"
#include "support/stopwatch.hpp"

namespace sparselets::detail {

// What the estimate at one position holds of a child.
struct ChildEstimate {
  double score;
  int y, x;  // its place, if it moves
};

// A position of the estimator's rule. Its score is without biases.
struct Screened {
  int y, x;
  double score;
  double shortfall = 0;  // by which the children that are still estimated may under-score it
};

// A thread has one at a time, whose memory the next takes over.
class Estimator {
 public:
  Estimator(TileResponses& features, const std::vector<Choice>& choices, DetectProfile& profile);

  Rect positions_of(int model, int component) const;

  // Estimates one component at all of its positions. The rest of the class describes the last one.
  void estimate(const Choice& choice, int component);

  const RulePlan& plan() const { return *rule_; }
  const Rect& positions() const { return positions_; }
  double bias() const { return bias_; }

  // Without the bias.
  double at(int y, int x) const {
    return rule_->on_padding +
           rule_->unit * sums_[(y - positions_.y0) * stride_ + (x - positions_.x0)];
  }
  void child(const ChildPlan& child, const std::vector<Screened>& positions,
             std::vector<ChildEstimate>& found) const;

  // The best estimate of a moving child anywhere on the tile, `stretch` times as far from its mean.
  double peak(const ChildPlan& child, double stretch) const;

  void find_above(double cut, std::vector<Screened>& found) const;

  // Seconds since the last estimate or lap. The next estimate is timed from here.
  double lap() { return watch_.lap(); }

 private:
  // A term's best scores, at the positions of its anchors.
  struct TermScores {
    const AtomPlanes* planes;
    const std::uint8_t* best;
    int peak;
  };

  const Rule& rule(int model, int component) const {
    return s_.plan.grammar.components(model)[component];
  }
  void ask_for_atoms(const Choice& choice);
  void mix(const PointPlan& point);
  TermScores deform(const Term& term, const AtomPlanes& planes) const;
  void add(const Term& term, const TermScores& scores);

  const Search& s_;
  const Tile& tile_;
  DetectProfile& profile_;
  std::vector<AtomPlanes>& planes_;  // by source
  std::vector<Rect> positions_by_rule_;
  Stopwatch watch_;

  const RulePlan* rule_ = nullptr;
  Rect positions_;
  double bias_ = 0;
  std::vector<TermScores> terms_;
  Short* sums_ = nullptr;
  int stride_ = 0;
};

}  // namespace sparselets::detail
