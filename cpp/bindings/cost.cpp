#include "banks/cost.hpp"

#include "convert.hpp"

namespace sparselets::python {

using namespace detail;
using namespace py::literals;

void bind_cost(py::module_& module) {
  using Shape = std::array<int, 3>;
  py::enum_<Precision>(module, "Precision")
      .value("FLOAT32", Precision::kFloat32)
      .value("INT16", Precision::kInt16);
  module.def(
      "exact_cost",
      [](int count, Shape s) { return plan_convolution({count, s[0], s[1], s[2]}).cost; },
      "count"_a, "shape"_a);
  module.def(
      "sparselet_cost",
      [](int count, Shape s, int atoms, double nonzeros, Precision precision) {
        return sparselet_cost({count, s[0], s[1], s[2]}, atoms, nonzeros, precision);
      },
      "count"_a, "shape"_a, "n_atoms"_a, "nonzeros"_a, "precision"_a);
  module.def(
      "rescoring_cost", [](Shape s) { return rescoring_cost({1, s[0], s[1], s[2]}); }, "shape"_a);
  module.def("proposal_cost", proposal_cost, "count"_a, "n_atoms"_a);
  module.def("activation_cost", activation_cost, "precision"_a);
}

}  // namespace sparselets::python
