// NumPy arrays to the core's views and back. The Python layer converts; this only checks.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <thread>

#include "sparselets/feature_kind.hpp"

namespace sparselets::python {

namespace py = pybind11;

ImageView image_view(const py::array& image);
std::vector<FeatureView> feature_views(const std::vector<py::array>& maps);

// The result borrows from the dictionary.
Arrays borrow_arrays(const py::dict& arrays);

py::dict copy_arrays(const Arrays& arrays);

// The arrays keep the memory alive.
py::list to_python(const FeatureMaps& maps);

// Of a sparselets.features.FeatureKind. It takes the GIL when it needs it.
std::shared_ptr<const FeatureKind> feature_kind(const py::object& kind);

// Python ends a daemon thread that asks for the GIL during exit by unwinding its stack, which would
// abort the process here. That thread sleeps instead, as it does from Python 3.14 on.
template <class Acquire>
void acquire_or_sleep(Acquire acquire) {
  try {
    acquire();
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

template <class Work>
auto without_gil(Work work) {
  const auto restore = [](PyThreadState* own) {
    acquire_or_sleep([&] { PyEval_RestoreThread(own); });
  };
  const std::unique_ptr<PyThreadState, decltype(restore)> released(PyEval_SaveThread(), restore);
  return work();
}

void bind_features(py::module_& module);
void bind_bank(py::module_& module);
void bind_cost(py::module_& module);
void bind_scene(py::module_& module);
void bind_detector(py::module_& module);
void bind_suppress(py::module_& module);
void bind_pursuit(py::module_& module);
void bind_matcher(py::module_& module);

}  // namespace sparselets::python
