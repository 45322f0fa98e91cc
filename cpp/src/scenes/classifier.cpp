#include <algorithm>
#include <optional>

#include "scenes/describer.hpp"
#include "scenes/head.hpp"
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

Describer read_describer(const Arrays& arrays) {
  enum Field { kSize, kViews, kGrid, kChannels, kFields };
  const Table<std::int32_t> layout(arrays, "layout", {kFields});
  return {layout[kSize], layout[kViews], layout[kGrid], layout[kChannels]};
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
  State(const Arrays& arrays, const Bank& shared)
      : bank(shared),
        describer(read_describer(arrays)),
        classes(label_texts(arrays.at("classes"))),
        head(read_head(arrays, classes.size(), describer.length(bank))),
        temperature(read_temperature(arrays)) {}

  Bank bank;
  Describer describer;
  std::vector<std::string> classes;
  LinearHead head;
  std::optional<double> temperature;
};

SceneClassifier::SceneClassifier(const Arrays& arrays)
    : SceneClassifier(arrays, Bank::from_arrays(require_classifier(arrays), "bank.")) {}

SceneClassifier::SceneClassifier(const Arrays& arrays, const Bank& bank)
    : state_(std::make_shared<State>(require_classifier(arrays), bank)) {}

SceneClassifier SceneClassifier::load(const std::string& path) {
  const Arrays arrays = read_model(path);
  return naming(path, [&] { return SceneClassifier(arrays); });
}

const std::vector<std::string>& SceneClassifier::classes() const { return state_->classes; }

bool SceneClassifier::calibrated() const { return state_->temperature.has_value(); }

std::vector<float> SceneClassifier::scores(const ImageView& image) const {
  std::vector<float> descriptor(state_->describer.length(state_->bank));
  state_->describer.describe(state_->bank, image, descriptor.data());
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
