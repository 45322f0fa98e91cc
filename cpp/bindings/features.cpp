#include "convert.hpp"
#include "features/outside.hpp"
#include "features/pyramid.hpp"

namespace sparselets::python {
namespace {

using namespace py::literals;
using namespace detail;

// Any thread may drop it.
std::shared_ptr<py::object> held(const py::object& object) {
  return {new py::object(object), [](py::object* own) {
            const py::gil_scoped_acquire acquire;
            delete own;
          }};
}

class PythonKind final : public FeatureKind {
 public:
  explicit PythonKind(const py::object& kind) : kind_(held(kind)) {
    const auto read = [&](const char* name, auto& field) {
      try {
        if (!kind.attr(name).is_none())
          field = kind.attr(name).cast<std::decay_t<decltype(field)>>();
      } catch (const py::cast_error&) {
        throw py::type_error(std::string("the features' ") + name + " has the wrong type");
      }
    };
    read("channels", spec_.channels);
    read("low", spec_.low);
    read("high", spec_.high);
    read("padding", spec_.padding);
    read("mirror", spec_.mirror);
    read("stride", spec_.stride);
    read("origin", spec_.origin);
    read("window", spec_.window);
    read("context", spec_.context);
    read("alignment", spec_.alignment);
    read("octaves", spec_.octaves);
  }

  FeatureSpec spec() const override { return spec_; }

  // The kind gets a copy of the pixels, which it may keep or change.
  FeatureMaps map(const ImageView& pixels) const override {
    const py::gil_scoped_acquire acquire;
    py::array_t<std::uint8_t> copy({pixels.rows, pixels.cols, 3});
    for (int y = 0; y < pixels.rows; ++y) {
      std::copy_n(pixels.data + y * pixels.row_stride, 3 * pixels.cols, copy.mutable_data(y));
    }
    using Map = py::array_t<float, py::array::c_style | py::array::forcecast>;
    std::vector<py::array> maps;
    for (const py::handle cells : kind_->attr("maps")(copy))
      maps.push_back(Map(py::cast<py::object>(cells)));
    return {feature_views(maps), {}, held(py::cast(maps))};
  }

 private:
  std::shared_ptr<py::object> kind_;
  FeatureSpec spec_;
};

py::tuple pyramid_levels(const py::array& image, std::shared_ptr<Features> features, int cell,
                         int levels_per_octave, bool extra_octave, double zoom, int min_rows,
                         int min_cols, int max_levels) {
  const ImageView view = image_view(image);
  const PyramidSpec spec{features, cell,     levels_per_octave, extra_octave,
                         zoom,     min_rows, min_cols,          max_levels};
  const PyramidLevels maps = without_gil([&] { return compute_levels(view, spec); });
  return py::make_tuple(to_python(maps), maps.scales, maps.origins);
}

}  // namespace

std::shared_ptr<const FeatureKind> feature_kind(const py::object& kind) {
  return std::make_shared<PythonKind>(kind);
}

void bind_features(py::module_& module) {
  const auto built_in = [](const std::string& name) {
    return std::const_pointer_cast<Features>(built_in_features(name));
  };
  const auto outside = [](const std::string& id, const py::object& kind) {
    return std::const_pointer_cast<Features>(outside_features(id, feature_kind(kind)));
  };
  py::class_<Features, std::shared_ptr<Features>>(module, "Features")
      .def_static("built_in", built_in, "name"_a)
      .def_static("outside", outside, "id"_a, "kind"_a)
      .def_property_readonly("padding", [](const Features& f) { return f.cell.padding; })
      .def_property_readonly("fits_bytes", [](const Features& f) { return f.cell.fits_bytes; })
      .def("flipped_channels", &Features::flipped_channels, "across"_a, "down"_a);
  module.def("hog", [](const py::array& image, int cell_size) -> py::object {
    const ImageView view = image_view(image);
    return to_python(without_gil([&] { return hog(view, cell_size); }))[0];
  });
  module.def("pyramid_levels", pyramid_levels, "image"_a, "features"_a.none(false), "cell_size"_a,
             "levels_per_octave"_a, "extra_octave"_a, "zoom"_a, "min_rows"_a, "min_cols"_a,
             "max_levels"_a);
}

}  // namespace sparselets::python
