#include <algorithm>
#include <optional>

#include "scenes/head.hpp"
#include "scenes/network.hpp"
#include "scenes/parts.hpp"
#include "sparselets/scene.hpp"
#include "support/check.hpp"
#include "support/labels.hpp"
#include "support/table.hpp"

namespace sparselets {
namespace {

using namespace detail;

const Arrays& require_classifier(const Arrays& arrays) {
  require(arrays.count("svm.coef") && arrays.count("classes"),
          "the model is not a scene classifier: it has no SVM or no classes");
  return arrays;
}

using DescriberPtr = std::unique_ptr<const Describer>;

DescriberPtr read_describer(const Arrays& arrays, const Bank& bank) {
  enum Field { kSize, kViews, kGrid, kChannels, kFields };
  const Table<std::int32_t> layout(arrays, "layout", {kFields});
  return std::make_unique<PartDescriber>(
      PartLayout(layout[kSize], layout[kViews], layout[kGrid], layout[kChannels]), bank);
}

DescriberPtr read_describer(const Arrays& arrays, std::shared_ptr<const FeatureKind> kind) {
  enum Field { kSize, kViews, kFields };
  const Table<std::int32_t> layout(arrays, "layout", {kFields});
  return std::make_unique<NetworkDescriber>(std::move(kind), layout[kSize], layout[kViews]);
}

DescriberPtr read_describer(const Arrays& arrays) {
  if (!arrays.count("features.name")) {
    return read_describer(arrays, Bank::from_arrays(arrays, "bank."));
  }
  const std::vector<std::string> names = label_texts(arrays.at("features.name"));
  require(names.size() == 1, "a classifier has one kind of features, got ", names.size());
  const std::string prefix = "features0.";
  Arrays own;
  for (const auto& [name, array] : arrays) {
    if (name.rfind(prefix, 0) == 0) own[name.substr(prefix.size())] = array;
  }
  return read_describer(arrays, load_feature_kind(names[0], own));
}

std::vector<float> read_floats(const Arrays& arrays, const std::string& name,
                               const std::vector<std::int64_t>& shape) {
  const Table<float> table(arrays, name, shape);
  std::vector<float> values(table.data(), table.row(table.size()));
  require_finite(values.data(), values.size(), "the model's '" + name + "'");
  return values;
}

LinearHead read_head(const Arrays& arrays, std::int64_t classes, std::int64_t length) {
  require(classes >= 2, "a classifier has at least two classes");
  LinearHead head;
  head.mean = read_floats(arrays, "svm.mean", {length});
  head.scale = read_floats(arrays, "svm.scale", {length});
  head.coef = read_floats(arrays, "svm.coef", {classes, length});
  head.intercept = read_floats(arrays, "svm.intercept", {classes});
  return head;
}

std::optional<double> read_temperature(const Arrays& arrays) {
  if (!arrays.count("calibration.temperature")) return std::nullopt;
  const double temperature = Table<double>(arrays, "calibration.temperature", {})[0];
  require(temperature > 0, "the model's temperature must be positive, got ", temperature);
  return temperature;
}

}  // namespace

struct SceneClassifier::State {
  State(const Arrays& arrays, DescriberPtr own)
      : describer(std::move(own)),
        classes(label_texts(arrays.at("classes"))),
        head(read_head(arrays, classes.size(), describer->length())),
        temperature(read_temperature(arrays)) {}

  DescriberPtr describer;
  std::vector<std::string> classes;
  LinearHead head;
  std::optional<double> temperature;
};

SceneClassifier::SceneClassifier(const Arrays& arrays)
    : state_(std::make_shared<State>(arrays, read_describer(require_classifier(arrays)))) {}

SceneClassifier::SceneClassifier(const Arrays& arrays, const Bank& bank)
    : state_(std::make_shared<State>(arrays, read_describer(require_classifier(arrays), bank))) {}

SceneClassifier::SceneClassifier(const Arrays& arrays, std::shared_ptr<const FeatureKind> kind)
    : state_(std::make_shared<State>(
          arrays, read_describer(require_classifier(arrays), std::move(kind)))) {}

SceneClassifier SceneClassifier::load(const std::string& path) {
  const Arrays arrays = read_model(path);
  return naming(path, [&] { return SceneClassifier(arrays); });
}

const std::vector<std::string>& SceneClassifier::classes() const { return state_->classes; }

bool SceneClassifier::calibrated() const { return state_->temperature.has_value(); }

std::vector<float> SceneClassifier::scores(const ImageView& image) const {
  std::vector<float> descriptor(state_->describer->length());
  state_->describer->describe(image, descriptor.data());
  return state_->head.scores(std::move(descriptor));
}

int SceneClassifier::predict(const ImageView& image) const {
  const std::vector<float> all = scores(image);
  return int(std::max_element(all.begin(), all.end()) - all.begin());
}

std::vector<double> SceneClassifier::probabilities(const ImageView& image) const {
  require(
      calibrated(),
      "this classifier was saved without a calibration, so it has no probabilities; in Python, "
      "call calibrate(images, labels) with pictures that it was not trained on, or fit it again");
  return softmax(scores(image), *state_->temperature);
}

}  // namespace sparselets
