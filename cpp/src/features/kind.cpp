#include "features/kind.hpp"

#include <map>
#include <mutex>

#include "features/dlib.hpp"
#include "features/octaves.hpp"
#include "features/outside.hpp"
#include "support/check.hpp"
#include "support/labels.hpp"
#include "support/table.hpp"

namespace sparselets {
namespace {

std::mutex registry_mutex;

std::map<std::string, FeatureLoader>& loaders() {
  static std::map<std::string, FeatureLoader> registered;
  return registered;
}

}  // namespace

void register_feature_kind(const std::string& name, FeatureLoader loader) {
  detail::require(!detail::built_in_features(name), "the features '", name, "' are built in");
  const std::lock_guard lock(registry_mutex);
  loaders()[name] = std::move(loader);
}

std::shared_ptr<const FeatureKind> load_feature_kind(const std::string& name,
                                                     const Arrays& arrays) {
  std::unique_lock lock(registry_mutex);
  const FeatureLoader loader = loaders().count(name) ? loaders()[name] : nullptr;
  lock.unlock();
  detail::require(bool(loader), "the model needs the features '", name,
                  "', which this program lacks; ",
                  name == "onnx" ? "link sparselets' onnx component, as docs/embedding.md shows"
                                 : "call sparselets::register_feature_kind before loading it");
  return loader(arrays);
}

namespace detail {

FeaturesPtr built_in_features(const std::string& name) {
  static const FeaturesPtr all[] = {
      std::make_shared<OctaveFeatures>("HOG", HogVariant::kTexture),
      std::make_shared<OctaveFeatures>("COLOUR_HOG", HogVariant::kColour),
      std::make_shared<DlibFeatures>("DLIB_HOG")};
  for (const FeaturesPtr& features : all) {
    if (features->id == name) return features;
  }
  return nullptr;
}

std::vector<FeaturesPtr> read_features(const Arrays& arrays) {
  std::vector<FeaturesPtr> kinds;
  for (const std::string& name : label_texts(array_of(arrays, "features.name"))) {
    const std::string prefix = "features" + std::to_string(kinds.size()) + ".";
    if (kinds.emplace_back(built_in_features(name))) continue;
    Arrays own;
    for (const auto& [key, array] : arrays) {
      if (key.rfind(prefix, 0) == 0) own[key.substr(prefix.size())] = array;
    }
    kinds.back() = outside_features(prefix, load_feature_kind(name, own));
  }
  return kinds;
}

}  // namespace detail
}  // namespace sparselets
