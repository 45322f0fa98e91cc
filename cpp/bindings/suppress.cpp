#include "detection/suppress.hpp"

#include "convert.hpp"
#include "detection/boxes.hpp"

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
}

}  // namespace sparselets::python
