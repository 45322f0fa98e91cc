// The search for one template within a narrow range of scales: a scan of a small image, then a fit
// on each larger one.
#pragma once

#include <optional>

#include "matching/fit.hpp"
#include "matching/scan.hpp"

namespace sparselets::detail::matching {

// The levels of an image that a search needs. Searches with equal ones share them.
struct Pyramid {
  Mix mix;
  double base = 1;  // the factor by which level 0 is reduced; each later one is half as large
  int top = 0;      // the level that is scanned

  // The levels that end with one reduced by this factor.
  static Pyramid reaching(double factor, const Mix& mix);

  double factor(int level) const { return std::ldexp(base, level); }

  // The deviation, in the image's pixels, of the blur that a level has undergone.
  double blur(int level) const;

  // Adds to `levels` those that it lacks.
  void build(const ImageView& image, std::vector<Plane>& levels) const;
};

class Search {
 public:
  // It scans `scales`, but a fit may end anywhere in `range`.
  Search(const Pattern& pattern, const PoseRange& range, Range scales);

  const Pyramid& pyramid() const { return pyramid_; }

  // Refined poses that may reach the threshold. An object can have several.
  std::vector<Candidate> run(const ImageView& image, const std::vector<Plane>& levels,
                             double threshold) const;

 private:
  struct Stage {
    int level;  // or -1 for the image itself
    Fit fit;
  };

  Pyramid pyramid_;
  std::optional<Scan> scan_;
  std::vector<Stage> stages_;
};

// Checks the candidates on all threads, and keeps in order those that pass.
void keep_if(std::vector<Candidate>& candidates, const std::function<bool(Candidate&)>& check);

}  // namespace sparselets::detail::matching
