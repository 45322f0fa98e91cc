#include "sparselets/bank.hpp"

#include "banks/limits.hpp"
#include "convert.hpp"

namespace sparselets::python {
namespace {

void correlate(const Bank& bank, const std::vector<py::array>& maps, std::vector<py::array> outs) {
  const auto views = feature_views(maps);
  if (outs.size() != views.size()) throw py::value_error("out must have one array for each map");
  std::vector<float*> pointers;
  for (std::size_t i = 0; i < outs.size(); ++i) {
    const py::tuple shape = py::make_tuple(bank.shape().count, bank.response_rows(views[i]),
                                           bank.response_cols(views[i]));
    if (!py::isinstance<py::array_t<float>>(outs[i]) || !shape.equal(outs[i].attr("shape")) ||
        !outs[i].attr("flags").attr("carray").cast<bool>()) {
      throw py::value_error("out must be a writable, contiguous float32 array of shape " +
                            py::str(shape).cast<std::string>());
    }
    pointers.push_back(static_cast<float*>(outs[i].mutable_data()));
  }
  without_gil([&] { bank.correlate(views, pointers); });
}

py::array_t<float> max_pool(const Bank& bank, const std::vector<py::array>& maps, int rows,
                            int cols) {
  const auto views = feature_views(maps);
  py::array_t<float> out({bank.shape().count, rows, cols});
  float* data = out.mutable_data();
  without_gil([&] { bank.max_pool(views, data, rows, cols); });
  return out;
}

}  // namespace

void bind_bank(py::module_& module) {
  module.def("check_bank_shape", [](std::array<std::int64_t, 4> shape) {
    detail::check_bank_shape(shape[0], shape[1], shape[2], shape[3]);
  });
  py::class_<Bank>(module, "Bank")
      .def(py::init([](const py::dict& arrays) {
        const Arrays borrowed = borrow_arrays(arrays);
        return without_gil([&] { return Bank::from_arrays(borrowed); });
      }))
      .def("correlate", correlate)
      .def("max_pool", max_pool);
}

}  // namespace sparselets::python
