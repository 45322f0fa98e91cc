#include "sparselets/scene.hpp"

#include "convert.hpp"

namespace sparselets::python {

void bind_scene(py::module_& module) {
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
