#include "detection/suppress.hpp"

#include "convert.hpp"
#include "detection/boxes.hpp"
#include "support/check.hpp"

namespace sparselets::python {

using namespace detail;
using namespace py::literals;

void bind_suppress(py::module_& module) {
  using Boxes = py::array_t<double, py::array::c_style | py::array::forcecast>;
  const auto survivors = [](const Boxes& boxes, double overlap, double covered, double covering,
                            bool enclosing) {
    if (boxes.ndim() != 2 || boxes.shape(1) != 4) throw py::value_error("expected (n, 4) boxes");
    py::array_t<bool> kept(boxes.shape(0));
    Suppressor suppressor(ImageView{}, {overlap, covered, covering, enclosing});
    for (int i = 0; i < boxes.shape(0); ++i) {
      const Box box = inclusive({boxes.at(i, 0), boxes.at(i, 1), boxes.at(i, 2), boxes.at(i, 3)});
      kept.mutable_at(i) = suppressor.winner_over(box) < 0;
      if (kept.at(i)) suppressor.keep(box, i);
    }
    return kept;
  };
  module.def("survivors", survivors, "boxes"_a, "overlap"_a, "covered"_a, "covering"_a,
             "enclosing"_a);

  const auto left = [](const Boxes& boxes, const std::vector<int>& classes,
                       const std::vector<double>& confidences,
                       const std::vector<std::vector<int>>& rivals,
                       const std::vector<double>& overlaps) {
    const std::size_t count = classes.size();
    require(boxes.ndim() == 2 && boxes.shape(1) == 4 && std::size_t(boxes.shape(0)) == count &&
                confidences.size() == count,
            "expected (n, 4) boxes, n classes and n confidences");
    require_finite(boxes.data(), boxes.size(), "the boxes");
    require_finite(confidences.data(), count, "the confidences");
    std::vector<Rivals> by_class;
    for (std::size_t i = 0; i < rivals.size(); ++i) by_class.push_back({rivals[i], overlaps.at(i)});
    std::vector<Claim> claims;
    for (std::size_t i = 0; i < count; ++i) {
      require(std::size_t(classes[i]) < rivals.size(), "there is no class ", classes[i]);
      const double* b = boxes.data(i);
      claims.push_back({inclusive({b[0], b[1], b[2], b[3]}), classes[i], confidences[i]});
    }
    return unrivalled(claims, by_class);
  };
  module.def("unrivalled", left, "boxes"_a, "classes"_a, "confidences"_a, "rivals"_a, "overlaps"_a);
}

}  // namespace sparselets::python
