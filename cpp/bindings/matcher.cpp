#include "sparselets/matcher.hpp"

#include "convert.hpp"

namespace sparselets::python {
namespace {

py::dict find(const Matcher& matcher, const py::array& image, double threshold, double overlap) {
  const ImageView view = image_view(image);
  const auto matches = without_gil([&] { return matcher.find(view, {threshold, overlap}); });
  const int count = int(matches.size());
  py::array_t<std::int64_t> indices(count);
  py::array_t<double> centres({count, 2}), corners({count, 4, 2});
  py::array_t<double> angles(count), scales(count), scores(count);
  for (int i = 0; i < count; ++i) {
    const Match& match = matches[i];
    indices.mutable_at(i) = match.index;
    centres.mutable_at(i, 0) = match.centre.x;
    centres.mutable_at(i, 1) = match.centre.y;
    angles.mutable_at(i) = match.angle;
    scales.mutable_at(i) = match.scale;
    scores.mutable_at(i) = match.score;
    for (int k = 0; k < 4; ++k) {
      corners.mutable_at(i, k, 0) = match.corners[k].x;
      corners.mutable_at(i, k, 1) = match.corners[k].y;
    }
  }
  using namespace py::literals;
  return py::dict("indices"_a = indices, "centres"_a = centres, "angles"_a = angles,
                  "scales"_a = scales, "scores"_a = scores, "corners"_a = corners);
}

}  // namespace

void bind_matcher(py::module_& module) {
  py::class_<Matcher>(module, "Matcher")
      .def(py::init([](const py::dict& given) {
        const Arrays arrays = borrow_arrays(given);
        return without_gil([&] { return Matcher(arrays); });
      }))
      .def("find", find);
}

}  // namespace sparselets::python
