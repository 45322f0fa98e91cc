#include "sparselets/bank.hpp"

#include "banks/limits.hpp"
#include "convert.hpp"

namespace sparselets::python {
namespace {

using Pair = std::pair<int, int>;
using Maps = std::vector<py::array>;

Padding padding_of(Pair padding) { return {padding.first, padding.second}; }

// Each item is a map or a batch of maps, whose rows are contiguous.
std::vector<FeatureView> views_of(const Maps& items) {
  std::vector<FeatureView> views;
  for (const py::array& item : items) {
    if (item.ndim() != 4) {
      views.push_back(feature_views({item})[0]);
    } else if (item.shape(0) > 0) {
      if (item.strides(0) % py::ssize_t{sizeof(float)})
        throw py::value_error("a batch is unaligned");
      FeatureView view = feature_views({py::array(item[py::int_(0)])})[0];
      const float* first = view.data;
      for (py::ssize_t i = 0; i < item.shape(0); ++i) {
        view.data = first + i * (item.strides(0) / py::ssize_t{sizeof(float)});
        views.push_back(view);
      }
    }
  }
  return views;
}

// Where each map's results go, given an array for each item. `shape_for` a map's response size
// gives the shape of its results.
template <class T, class Shape>
std::vector<T*> outputs_of(const Bank& bank, const Maps& items, Maps& outs, Padding padding,
                           Shape shape_for) {
  if (outs.size() != items.size()) throw py::value_error("out must have one array for each map");
  std::vector<T*> pointers;
  for (std::size_t i = 0; i < outs.size(); ++i) {
    const int batched = items[i].ndim() == 4;
    const FeatureView map{nullptr, int(items[i].shape(batched)), int(items[i].shape(batched + 1))};
    std::vector<py::ssize_t> shape =
        shape_for(bank.response_rows(map, padding), bank.response_cols(map, padding));
    const py::ssize_t size = shape[0] * shape[1] * shape[2], maps = batched ? items[i].shape(0) : 1;
    if (batched) shape.insert(shape.begin(), maps);
    py::array& out = outs[i];
    if (!py::isinstance<py::array_t<T, py::array::c_style>>(out) || !out.writeable() ||
        reinterpret_cast<std::uintptr_t>(out.data()) % sizeof(T) ||
        !std::equal(shape.begin(), shape.end(), out.shape(), out.shape() + out.ndim())) {
      throw py::value_error("out must be a writable, contiguous float32 array of shape " +
                            py::str(py::tuple(py::cast(shape))).cast<std::string>());
    }
    for (py::ssize_t m = 0; m < maps; ++m) {
      pointers.push_back(static_cast<T*>(out.mutable_data()) + m * size);
    }
  }
  return pointers;
}

void correlate(const Bank& bank, const Maps& maps, Maps outs, Pair padding, bool normalize) {
  const auto views = views_of(maps);
  const BankOptions options{padding_of(padding), normalize};
  const auto pointers = outputs_of<float>(bank, maps, outs, options.padding, [&](int r, int c) {
    return std::vector<py::ssize_t>{bank.shape().count, r, c};
  });
  without_gil([&] { bank.correlate(views, pointers, options); });
}

py::array_t<float> max_pool(const Bank& bank, const Maps& maps, int rows, int cols, Pair padding) {
  const auto views = views_of(maps);
  py::array_t<float> out({bank.shape().count, rows, cols});
  float* data = out.mutable_data();
  without_gil([&] { bank.max_pool(views, data, rows, cols, {}, padding_of(padding)); });
  return out;
}

py::tuple peaks(const Bank& bank, const Maps& maps, Pair padding, bool normalize) {
  const auto views = views_of(maps);
  const BankOptions options{padding_of(padding), normalize};
  const auto found = without_gil([&] { return bank.peaks(views, options); });
  const int count = bank.shape().count;
  py::array_t<float> scores(count);
  py::array_t<std::int64_t> places({count, 3});
  for (int n = 0; n < count; ++n) {
    scores.mutable_at(n) = found[n].score;
    places.mutable_at(n, 0) = found[n].map;
    places.mutable_at(n, 1) = found[n].row;
    places.mutable_at(n, 2) = found[n].col;
  }
  return py::make_tuple(scores, places);
}

double top_k(const Bank& bank, const Maps& maps, int k, Maps scores, Maps filters, Pair padding,
             bool normalize) {
  const auto views = views_of(maps);
  double work = 1;
  const BankOptions options{padding_of(padding), normalize, &work};
  const auto shape = [&](int rows, int cols) { return std::vector<py::ssize_t>{rows, cols, k}; };
  const auto to_scores = outputs_of<float>(bank, maps, scores, options.padding, shape);
  const auto to_filters = outputs_of<std::int32_t>(bank, maps, filters, options.padding, shape);
  std::vector<TopK> out;
  for (std::size_t i = 0; i < views.size(); ++i) out.push_back({to_scores[i], to_filters[i]});
  without_gil([&] { bank.top_k(views, k, out, options); });
  return work;
}

}  // namespace

void bind_bank(py::module_& module) {
  module.attr("MAX_PADDING") = kMaxFilterSide;
  module.def("check_bank_shape", [](std::array<std::int64_t, 4> shape) {
    detail::check_bank_shape(shape[0], shape[1], shape[2], shape[3]);
  });
  py::class_<Bank>(module, "Bank")
      .def(py::init([](const py::dict& arrays) {
        const Arrays borrowed = borrow_arrays(arrays);
        return without_gil([&] { return Bank::from_arrays(borrowed); });
      }))
      .def("with_originals", &Bank::with_originals)
      .def("correlate", correlate)
      .def("max_pool", max_pool)
      .def("peaks", peaks)
      .def("top_k", top_k);
}

}  // namespace sparselets::python
