#include "sparselets/scene.hpp"

#include "convert.hpp"
#include "scenes/describer.hpp"
#include "scenes/head.hpp"

namespace sparselets::python {
namespace {

using detail::Describer;
using Floats = py::array_t<float, py::array::c_style>;

py::array_t<float> describe(const Describer& describer, const Bank& bank, const py::array& image) {
  const ImageView view = image_view(image);
  py::array_t<float> out(
      {int(detail::kSceneScales.size()), describer.regions(), bank.shape().count});
  float* data = out.mutable_data();
  without_gil([&] { describer.describe(bank, view, data); });
  return out;
}

void normalise_descriptors(Floats rows, const Floats& mean, const Floats& scale) {
  if (rows.ndim() != 2 || rows.shape(1) != mean.size() || scale.size() != mean.size()) {
    throw py::value_error("descriptors must be rows as long as their mean and scale");
  }
  for (py::ssize_t i = 0; i < rows.shape(0); ++i) {
    detail::normalise_descriptor(rows.mutable_data(i), mean.data(), scale.data(), mean.size());
  }
}

template <class T>
auto for_each_class(std::vector<T> (SceneClassifier::*method)(const ImageView&) const) {
  return [method](const SceneClassifier& classifier, const py::array& image) {
    const ImageView view = image_view(image);
    const std::vector<T> values = without_gil([&] { return (classifier.*method)(view); });
    return py::array_t<T>(values.size(), values.data());
  };
}

void bind_classifier(py::module_& module) {
  module.attr("SCENE_CELL") = kSceneCell;
  module.attr("SCENE_SCALES") = py::tuple(py::cast(detail::kSceneScales));
  module.def("normalise_descriptors", normalise_descriptors, py::arg().noconvert(), py::arg(),
             py::arg());
  py::class_<Describer>(module, "Describer")
      .def(py::init<int, int, int, int>())
      .def("length", &Describer::length)
      .def("working_size", &Describer::working_size)
      .def("describe", describe)
      .def("maps", [](const Describer& describer, const py::array& image) {
        const ImageView view = image_view(image);
        return to_python(without_gil([&] { return describer.maps(view); }));
      });
  py::class_<SceneClassifier>(module, "SceneClassifier")
      .def(py::init([](const py::dict& arrays, const Bank& bank) {
        return SceneClassifier(borrow_arrays(arrays), bank);
      }))
      .def("scores", for_each_class(&SceneClassifier::scores))
      .def("probabilities", for_each_class(&SceneClassifier::probabilities));
}

}  // namespace

void bind_scene(py::module_& module) {
  bind_classifier(module);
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
