#include "convert.hpp"
#include "sparselets/scene.hpp"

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
  module.def("scene_features", [](const py::array& image, const std::vector<double>& scales,
                                  int views, int channels) {
    const ImageView view = image_view(image);
    return to_python(without_gil([&] { return scene_features(view, {scales, views, channels}); }));
  });
  module.def("describe_scene", [](const Bank& bank, const py::array& image,
                                  const std::vector<double>& scales, int views, int grid) {
    const ImageView view = image_view(image);
    py::array_t<float> out({int(scales.size()), bank.shape().count, grid, grid});
    float* data = out.mutable_data();
    without_gil(
        [&] { describe_scene(bank, view, {scales, views, bank.shape().channels}, grid, data); });
    return out;
  });
}

}  // namespace sparselets::python
