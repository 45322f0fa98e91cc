#include "matching/suppress.hpp"

#include <map>

#include "support/parallel.hpp"

namespace sparselets::detail::matching {
namespace {

struct Placed {
  Placed(const Shape& own, const Pose& pose)
      : shape(&own),
        to_image(pose.to_image()),
        middle(to_image(own.middle())),
        radius(own.radius() * pose.scale),
        area(own.area() * pose.scale * pose.scale) {}

  const Shape* shape;
  Affine to_image;
  Point middle;
  double radius, area;
};

double overlap_of(const Placed& a, const Placed& b) {
  if (distance(a.middle, b.middle) >= a.radius + b.radius) return 0;
  if (a.area > b.area) return overlap_of(b, a);
  const double share = a.shape->share_in(*b.shape, b.to_image.inverse() * a.to_image);
  return a.shape == b.shape ? share : share * a.area / b.area;
}

}  // namespace

std::vector<Candidate> suppress(std::vector<Candidate> candidates, const std::vector<Shape>& shapes,
                                double overlap, int rivals) {
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.score > b.score; });
  // Shapes that meet have their middles in the same square of a grid, or in neighbouring ones.
  double side = 0;
  for (const Candidate& c : candidates) {
    side = std::max(side, 2 * shapes[c.index].radius() * c.pose.scale);
  }
  std::map<std::pair<int, int>, std::vector<Placed>> squares;
  std::vector<Candidate> kept;
  for (const Candidate& candidate : candidates) {
    checkpoint();
    const Placed placed(shapes[candidate.index], candidate.pose);
    const int y = int(std::floor(placed.middle.y / side));
    const int x = int(std::floor(placed.middle.x / side));
    int found = 0;
    for (const int k : {4, 1, 3, 5, 7, 0, 2, 6, 8}) {
      const auto square = squares.find({y + k / 3 - 1, x + k % 3 - 1});
      if (square == squares.end()) continue;
      for (const Placed& better : square->second) {
        if (found <= rivals) found += overlap_of(placed, better) > overlap;
      }
    }
    if (found > rivals) continue;
    squares[{y, x}].push_back(placed);
    kept.push_back(candidate);
  }
  return kept;
}

}  // namespace sparselets::detail::matching
