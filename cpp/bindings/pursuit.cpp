#include "sparselets/pursuit.hpp"

#include "convert.hpp"

namespace sparselets::python {

void bind_pursuit(py::module_& module) {
  using Matrix = py::array_t<double, py::array::c_style | py::array::forcecast>;
  module.def("pursue", [](const Matrix& gram, const Matrix& products, int nonzeros) {
    if (gram.ndim() != 2 || products.ndim() != 2 || gram.shape(0) != gram.shape(1) ||
        products.shape(1) != gram.shape(0)) {
      throw py::value_error("expected shapes (atoms, atoms) and (signals, atoms)");
    }
    const int atoms = int(gram.shape(0)), count = int(products.shape(0));
    py::array_t<std::int32_t> indices({count, nonzeros});
    py::array_t<double> values({count, nonzeros});
    std::int32_t* index_data = indices.mutable_data();
    double* value_data = values.mutable_data();
    without_gil([&] {
      pursue(gram.data(), products.data(), atoms, count, nonzeros, index_data, value_data);
    });
    return py::make_tuple(indices, values);
  });
}

}  // namespace sparselets::python
