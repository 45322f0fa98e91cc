#include "convert.hpp"

#include <limits>

namespace sparselets::python {
namespace {

// A (rows, cols, channels) array of T whose rows are contiguous.
template <class T>
void check_rows(const py::array& a, const std::string& what) {
  if (!py::isinstance<py::array_t<T>>(a) || a.ndim() != 3) {
    throw py::value_error(what + " must be a 3-dimensional array of " +
                          py::str(py::dtype::of<T>()).cast<std::string>());
  }
  constexpr py::ssize_t kSize = sizeof(T);
  for (int axis = 0; axis < 3; ++axis) {
    if (a.shape(axis) > std::numeric_limits<int>::max() / 2)
      throw py::value_error(what + " is too large");
  }
  const bool packed = (a.shape(2) == 1 || a.strides(2) == kSize) &&
                      (a.shape(1) == 1 || a.strides(1) == kSize * a.shape(2));
  const bool aligned =
      a.strides(0) % kSize == 0 && reinterpret_cast<std::uintptr_t>(a.data()) % kSize == 0;
  if (a.size() > 0 && !(packed && aligned))
    throw py::value_error(what + " must have contiguous rows");
}

}  // namespace

ImageView image_view(const py::array& image) {
  check_rows<std::uint8_t>(image, "an image");
  const bool grey = image.shape(2) == 1;
  if (!grey && image.shape(2) != 3) throw py::value_error("an image must have 1 or 3 channels");
  return {static_cast<const std::uint8_t*>(image.data()), int(image.shape(0)), int(image.shape(1)),
          image.strides(0), grey ? PixelFormat::kGrey : PixelFormat::kRgb};
}

std::vector<FeatureView> feature_views(const std::vector<py::array>& maps) {
  std::vector<FeatureView> views;
  for (const py::array& map : maps) {
    check_rows<float>(map, "a feature map");
    views.push_back({static_cast<const float*>(map.data()), int(map.shape(0)), int(map.shape(1)),
                     int(map.shape(2)), map.strides(0) / py::ssize_t{sizeof(float)}});
  }
  return views;
}

Arrays borrow_arrays(const py::dict& arrays) {
  Arrays out;
  for (const auto& [key, value] : arrays) {
    const auto name = key.cast<std::string>();
    if (!py::isinstance<py::array>(value)) throw py::value_error("'" + name + "' is not an array");
    const auto a = py::reinterpret_borrow<py::array>(value);
    if (!a.attr("flags").attr("c_contiguous").cast<bool>() ||
        !a.attr("flags").attr("aligned").cast<bool>()) {
      throw py::value_error("'" + name + "' is not contiguous");
    }
    out[name] = {a.dtype().attr("str").cast<std::string>(),
                 {a.shape(), a.shape() + a.ndim()},
                 {std::shared_ptr<const void>(), a.data()}};
  }
  return out;
}

py::dict copy_arrays(const Arrays& arrays) {
  py::dict out;
  for (const auto& [name, array] : arrays) {
    out[py::str(name)] = py::array(py::dtype(array.type), array.shape, array.data.get());
  }
  return out;
}

py::list to_python(const FeatureMaps& maps) {
  const py::capsule owner(new std::shared_ptr<void>(maps.memory),
                          [](void* memory) { delete static_cast<std::shared_ptr<void>*>(memory); });
  py::list levels;
  for (const FeatureView& map : maps.levels) {
    levels.append(py::array_t<float>({map.rows, map.cols, map.channels}, map.data, owner));
  }
  return levels;
}

}  // namespace sparselets::python
