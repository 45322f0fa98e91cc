#include <numeric>

#include "convert.hpp"
#include "detection/detect.hpp"
#include "detection/plan/cost.hpp"
#include "detection/survey.hpp"
#include "support/migrate.hpp"

namespace sparselets::python {
namespace {

using namespace py::literals;
using namespace detail;

template <class Item, class Get>
auto column(const std::vector<Item>& items, Get get) {
  py::array_t<std::decay_t<std::invoke_result_t<Get, Item>>> values(items.size());
  std::transform(items.begin(), items.end(), values.mutable_data(),
                 [&](const Item& item) { return std::invoke(get, item); });
  return values;
}

template <class Item>
py::array_t<double> boxes(const std::vector<Item>& items) {
  py::array_t<double> values({py::ssize_t(items.size()), py::ssize_t{4}});
  double* to = values.mutable_data();
  for (const Item& item : items) {
    for (const double edge : {item.box.x1, item.box.y1, item.box.x2, item.box.y2}) *to++ = edge;
  }
  return values;
}

py::dict placements(const std::vector<Detection>& found,
                    std::vector<Placement> Detection::* which) {
  std::vector<Placement> all;
  std::vector<int> owners;
  for (const Detection& d : found) {
    all.insert(all.end(), (d.*which).begin(), (d.*which).end());
    owners.resize(all.size(), int(&d - found.data()));
  }
  return py::dict("detection"_a = column(owners, [](int i) { return i; }), "boxes"_a = boxes(all),
                  "filter"_a = column(all, &Placement::filter),
                  "dy"_a = column(all, &Placement::dy), "dx"_a = column(all, &Placement::dx));
}

py::list features(std::vector<Detection>& found) {
  py::list arrays;
  for (Detection& d : found) {
    if (!d.features.empty())
      arrays.append(py::array_t<float>(d.features.size(), d.features.data()));
    std::vector<float>().swap(d.features);
  }
  return arrays;
}

py::dict search(const Plan& plan, const py::array& image, const DetectOptions& options) {
  const ImageView view = image_view(image);
  DetectProfile p;
  auto found = without_gil([&] { return detect(plan, view, options, p); });
  return py::dict("boxes"_a = boxes(found), "scores"_a = column(found, &Detection::score),
                  "proposals"_a = column(found, &Detection::proposal),
                  "probabilities"_a = column(found, &Detection::probability),
                  "angles"_a = column(found, &Detection::angle),
                  "classes"_a = column(found, &Detection::model),
                  "components"_a = column(found, &Detection::component),
                  "roots"_a = placements(found, &Detection::roots),
                  "parts"_a = placements(found, &Detection::parts), "features"_a = features(found),
                  "profile"_a = py::dict("pyramid"_a = p.pyramid, "roots"_a = p.roots,
                                         "parts"_a = p.parts, "deformation"_a = p.deformation,
                                         "selection"_a = p.selection, "candidates"_a = p.candidates,
                                         "rescored"_a = p.rescored, "responses"_a = p.responses));
}

py::dict survey_image(const Plan& plan, const py::array& image, const DetectOptions& options,
                      int spacing) {
  require(spacing >= 0, "a spacing cannot be negative, got ", spacing);
  const ImageView view = image_view(image);
  const Survey s = without_gil([&] {
    DetectProfile unused;
    return survey(plan, view, options, detect(plan, view, options, unused), spacing);
  });
  const auto by_point = [&](const std::vector<float>& values) {
    return py::array_t<float>({py::ssize_t(s.positions.size()), py::ssize_t{s.points}},
                              values.data());
  };
  return py::dict("classes"_a = column(s.positions, &SurveyedPosition::model),
                  "components"_a = column(s.positions, &SurveyedPosition::component),
                  "scores"_a = column(s.positions, &SurveyedPosition::score),
                  "biases"_a = column(s.positions, &SurveyedPosition::bias),
                  "estimates"_a = by_point(s.estimates), "screened"_a = by_point(s.screened),
                  "cells"_a = column(s.cells, [](double cells) { return cells; }));
}

py::array_t<int> proposers(const Plan& plan) {
  return column(plan.classes, [](const ClassPlan& own) { return int(own.proposer); });
}

double plan_cost(const Plan& plan, const std::vector<double>& thresholds) {
  require(thresholds.size() == plan.classes.size(), "expected a threshold for each class");
  std::vector<int> models(thresholds.size());
  std::iota(models.begin(), models.end(), 0);
  return cheapest_schedule(plan, models, thresholds).cost;
}

void bind_options(py::module_& module) {
  module.attr("PYRAMID_BYTES") = DetectOptions().pyramid_bytes;
  py::class_<Box>(module, "Box").def(py::init([](std::array<double, 4> c) {
    return Box{c[0], c[1], c[2], c[3]};
  }));
  py::implicitly_convertible<py::sequence, Box>();
  py::class_<DetectOptions>(module, "DetectOptions")
      .def(py::init())
      .def_readwrite("thresholds", &DetectOptions::thresholds)
      .def_readwrite("pyramid_bytes", &DetectOptions::pyramid_bytes)
      .def_readwrite("regress", &DetectOptions::regress)
      .def_readwrite("min_size", &DetectOptions::min_size)
      .def_readwrite("max_size", &DetectOptions::max_size)
      .def_readwrite("zoom", &DetectOptions::zoom)
      .def_readwrite("limit", &DetectOptions::limit)
      .def_readwrite("within", &DetectOptions::within)
      .def_readwrite("avoid", &DetectOptions::avoid)
      .def_readwrite("overlap", &DetectOptions::overlap)
      .def_readwrite("with_features", &DetectOptions::with_features)
      .def_readwrite("rivals", &DetectOptions::rivals);
}

}  // namespace

void bind_detector(py::module_& module) {
  bind_options(module);
  module.def("balanced_threshold", balanced_threshold);
  module.def("migrate",
             [](const py::dict& arrays) { return copy_arrays(migrate(borrow_arrays(arrays))); });

  const auto make_bank = [](int role, std::shared_ptr<Features> features, const Bank& bank,
                            const Bank* original, const std::optional<py::dict>& atoms,
                            std::vector<float> errors) {
    require(role >= 0 && role <= int(Role::kRegressor) && features,
            "a bank's role or kind of features is unknown");
    DetectorBank::Approximation approximation{{}, {}, std::move(errors)};
    if (original) approximation.original = *original;
    if (atoms) approximation.atoms = std::make_shared<NestedAtoms>(borrow_arrays(*atoms), "");
    return without_gil(
        [&] { return std::make_shared<DetectorBank>(Role(role), features, bank, approximation); });
  };
  py::class_<DetectorBank, std::shared_ptr<DetectorBank>>(module, "DetectorBank")
      .def(py::init(make_bank), "role"_a, "features"_a, "bank"_a, "original"_a, "atoms"_a,
           "errors"_a);

  const auto from_tables = [](const py::dict& tables,
                              const std::vector<std::shared_ptr<DetectorBank>>& shared) {
    const Arrays borrowed = borrow_arrays(tables);
    const DetectorBanks banks(shared.begin(), shared.end());
    return without_gil([&] { return make_plan(borrowed, banks); });
  };
  py::class_<Plan>(module, "Plan")
      .def(py::init(from_tables), "tables"_a, "banks"_a)
      .def("proposers", proposers)
      .def("search", search, "image"_a, "options"_a)
      .def("survey", survey_image, "image"_a, "options"_a, "spacing"_a)
      .def("cost", plan_cost, "thresholds"_a);
  module.attr("DENSITIES") = py::tuple(py::cast(kDensities));
}

}  // namespace sparselets::python
