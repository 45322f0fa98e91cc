#include "convert.hpp"
#include "features/pyramid.hpp"

namespace sparselets::python {

void bind_features(py::module_& module) {
  module.def("hog", [](const py::array& image, int cell_size) -> py::object {
    const ImageView view = image_view(image);
    return to_python(without_gil([&] { return hog(view, cell_size); }))[0];
  });
  module.def("flipped_channels", [](int kind, bool across, bool down) {
    const auto features = detail::FeatureKind(kind);
    return detail::flipped_channels(features, detail::feature_spec(features).channels(), across,
                                    down);
  });
  module.def("padding_cell",
             [](int kind) { return detail::feature_spec(detail::FeatureKind(kind)).padding; });
  module.def(
      "pyramid_levels",
      [](const py::array& image, int kind, int cell, int levels_per_octave, bool extra_octave,
         double zoom, int min_rows, int min_cols, int max_levels) {
        const ImageView view = image_view(image);
        const detail::PyramidSpec spec{detail::FeatureKind(kind),
                                       cell,
                                       levels_per_octave,
                                       extra_octave,
                                       zoom,
                                       min_rows,
                                       min_cols,
                                       max_levels};
        const FeatureMaps maps = without_gil([&] { return detail::compute_levels(view, spec); });
        return py::make_tuple(to_python(maps), maps.scales);
      },
      py::arg("image"), py::arg("features"), py::arg("cell_size"), py::arg("levels_per_octave"),
      py::arg("extra_octave"), py::arg("zoom"), py::arg("min_rows"), py::arg("min_cols"),
      py::arg("max_levels"));
}

}  // namespace sparselets::python
