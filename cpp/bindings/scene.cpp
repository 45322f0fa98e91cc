#include "sparselets/scene.hpp"

#include "convert.hpp"
#include "scenes/head.hpp"
#include "scenes/network.hpp"
#include "scenes/parts.hpp"

namespace sparselets::python {
namespace {

using detail::NetworkDescriber;
using detail::PartLayout;
using Floats = py::array_t<float, py::array::c_style>;

py::array_t<float> describe(const PartLayout& layout, const Bank& bank, const py::array& image) {
  const ImageView view = image_view(image);
  py::array_t<float> out({int(detail::kSceneScales.size()), layout.regions(), bank.shape().count});
  float* data = out.mutable_data();
  without_gil([&] { layout.describe(bank, view, data); });
  return out;
}

py::array_t<float> describe_views(const NetworkDescriber& describer, const py::array& image) {
  const ImageView view = image_view(image);
  py::array_t<float> out({py::ssize_t(describer.views()), py::ssize_t(describer.length())});
  float* data = out.mutable_data();
  without_gil([&] { describer.describe_views(view, data); });
  return out;
}

template <class Source>
py::list scene_maps(const Source& source, const py::array& image) {
  const ImageView view = image_view(image);
  return to_python(without_gil([&] { return source.maps(view); }));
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
  module.attr("SCENE_CHANNELS") = kSceneChannels;
  module.attr("SCENE_SCALES") = py::tuple(py::cast(detail::kSceneScales));
  module.def("normalise_descriptors", normalise_descriptors, py::arg().noconvert(), py::arg(),
             py::arg());
  py::class_<PartLayout>(module, "PartLayout")
      .def(py::init<int, int, int, int>())
      .def("length", &PartLayout::length)
      .def("working_size", &PartLayout::working_size)
      .def("describe", describe)
      .def("maps", scene_maps<PartLayout>);
  py::class_<NetworkDescriber>(module, "NetworkDescriber")
      .def(py::init([](const py::object& kind, int size, int views) {
        return NetworkDescriber(feature_kind(kind), size, views);
      }))
      .def("length", &NetworkDescriber::length)
      .def("describe_views", describe_views)
      .def("maps", scene_maps<NetworkDescriber>);
  py::class_<SceneClassifier>(module, "SceneClassifier")
      .def(py::init([](const py::dict& arrays, const Bank& bank) {
        return SceneClassifier(borrow_arrays(arrays), bank);
      }))
      .def(py::init([](const py::dict& arrays, const py::object& kind) {
        return SceneClassifier(borrow_arrays(arrays), feature_kind(kind));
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
