#include "sparselets/detector.hpp"

#include "convert.hpp"

namespace sparselets::python {
namespace {

using namespace py::literals;

template <class T>
py::array_t<T> table(const std::vector<T>& values, py::ssize_t cols) {
  return py::array_t<T>({py::ssize_t(values.size()) / cols, cols}, values.data());
}

py::tuple detect(const Detector& detector, const py::array& image,
                 const std::vector<double>& thresholds, bool regress, double min_size,
                 double max_size, std::size_t pyramid_bytes) {
  const ImageView view = image_view(image);
  DetectProfile p;
  const auto found = without_gil([&] {
    return detector.detect(view, {thresholds, regress, min_size, max_size, pyramid_bytes}, &p);
  });
  std::vector<double> boxes, part_boxes;
  std::vector<std::int64_t> numbers, places;
  for (const Detection& d : found) {
    boxes.insert(boxes.end(), {d.box.x1, d.box.y1, d.box.x2, d.box.y2, d.score, d.proposal});
    numbers.insert(numbers.end(), {d.model, std::int64_t(d.parts.size())});
    for (const Placement& part : d.parts) {
      part_boxes.insert(part_boxes.end(), {part.box.x1, part.box.y1, part.box.x2, part.box.y2});
      places.insert(places.end(), {part.filter, part.level, part.y, part.x});
    }
  }
  return py::make_tuple(table(boxes, 6), table(numbers, 2), table(part_boxes, 4), table(places, 4),
                        py::dict("pyramid"_a = p.pyramid, "roots"_a = p.roots, "parts"_a = p.parts,
                                 "deformation"_a = p.deformation, "selection"_a = p.selection,
                                 "candidates"_a = p.candidates, "rescored"_a = p.rescored,
                                 "responses"_a = p.responses));
}

}  // namespace

void bind_detector(py::module_& module) {
  module.attr("PYRAMID_BYTES") = DetectOptions().pyramid_bytes;
  py::class_<Detector>(module, "Detector")
      .def(py::init([](const py::dict& arrays) {
        const Arrays borrowed = borrow_arrays(arrays);
        return without_gil([&] { return Detector(borrowed); });
      }))
      .def("detect", detect);
}

}  // namespace sparselets::python
