#include "convert.hpp"
#include "sparselets/runtime.hpp"

namespace sparselets::python {
namespace {

void check_signals() {
  std::optional<py::gil_scoped_acquire> gil;
  acquire_or_sleep([&] { gil.emplace(); });
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

py::dict read_arrays(const std::string& path) {
  return copy_arrays(without_gil([&] { return read_model(path); }));
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  set_interrupt_check(check_signals);
  module.attr("FORMAT_VERSION") = kFormatVersion;
  module.attr("MAX_PIXELS") = kMaxPixels;
  module.attr("MAX_MODEL_BYTES") = kMaxModelBytes;
  module.attr("COMPILER") = SPARSELETS_COMPILER;
  module.def("set_num_threads", set_num_threads);
  module.def("set_serial", set_serial);
  module.def("num_threads", num_threads);
  module.def("kernel_sets", kernel_sets);
  module.def("kernel_set", kernel_set);
  module.def("use_kernel_set", use_kernel_set);
  module.def("read_model", read_arrays);
  bind_features(module);
  bind_bank(module);
  bind_cost(module);
  bind_scene(module);
  bind_detector(module);
  bind_suppress(module);
  bind_pursuit(module);
  bind_matcher(module);
}

}  // namespace sparselets::python
