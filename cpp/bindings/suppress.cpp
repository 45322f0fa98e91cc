#include "detection/suppress.hpp"

#include "convert.hpp"
#include "detection/model/boxes.hpp"
#include "support/check.hpp"

namespace sparselets::python {
namespace {

using namespace detail;
using namespace py::literals;
using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

// Named by their rows.
std::vector<ScoredBox> scored(const Doubles& boxes, const Doubles& scores) {
  require(boxes.ndim() == 2 && boxes.shape(1) == 4, "expected (n, 4) boxes");
  require(scores.size() == boxes.shape(0), "expected a score for each box");
  require_finite(boxes.data(), boxes.size(), "the boxes");
  require_finite(scores.data(), scores.size(), "the scores");
  std::vector<ScoredBox> list;
  for (int i = 0; i < boxes.shape(0); ++i) {
    const double* b = boxes.data(i);
    list.push_back({inclusive({b[0], b[1], b[2], b[3]}), scores.data()[i], i});
  }
  return list;
}

py::tuple voted(const Doubles& boxes, const Doubles& scores,
                const std::tuple<double, double, double, bool>& rule,
                const std::pair<double, double>& voting, double threshold) {
  const auto [overlap, covered, covering, enclosing] = rule;
  std::vector<int> rows;
  std::vector<double> sides;
  for (const ScoredBox& b : suppress(scored(boxes, scores), {overlap, covered, covering, enclosing},
                                     {voting.first, voting.second}, threshold)) {
    const Box box = half_open(b.box);
    rows.push_back(b.name);
    sides.insert(sides.end(), {box.x1, box.y1, box.x2, box.y2});
  }
  return py::make_tuple(py::array_t<int>(rows.size(), rows.data()),
                        Doubles({int(rows.size()), 4}, sides.data()));
}

std::vector<bool> left(const Doubles& boxes, const std::vector<int>& classes,
                       const Doubles& confidences, const std::vector<bool>& sure,
                       const std::vector<std::vector<int>>& rivals,
                       const std::vector<double>& overlaps) {
  std::vector<Rivals> by_class;
  for (std::size_t i = 0; i < rivals.size(); ++i) by_class.push_back({rivals[i], overlaps.at(i)});
  std::vector<ScoredBox> all = scored(boxes, confidences);
  require(classes.size() == all.size() && sure.size() == all.size(),
          "expected a class and a flag for each box");
  for (ScoredBox& b : all) {
    b.name = classes[b.name];
    require(std::size_t(b.name) < rivals.size(), "there is no class ", b.name);
  }
  return unrivalled(all, sure, by_class);
}

}  // namespace

void bind_suppress(py::module_& module) {
  module.def("voted", voted, "boxes"_a, "scores"_a, "suppression"_a, "voting"_a, "threshold"_a);
  module.def("unrivalled", left, "boxes"_a, "classes"_a, "confidences"_a, "sure"_a, "rivals"_a,
             "overlaps"_a);
}

}  // namespace sparselets::python
