#include "convert.hpp"

namespace sparselets::python {

void bind_features(py::module_& module) {
  module.def("hog", [](const py::array& image, int cell_size) -> py::object {
    const ImageView view = image_view(image);
    return to_python(without_gil([&] { return hog(view, cell_size); }))[0];
  });
  module.def("hog_pyramid", [](const py::array& image, int cell_size, int levels_per_octave) {
    const ImageView view = image_view(image);
    const auto maps = without_gil([&] { return hog_pyramid(view, cell_size, levels_per_octave); });
    return py::make_tuple(to_python(maps), maps.scales);
  });
}

}  // namespace sparselets::python
