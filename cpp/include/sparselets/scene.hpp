// Scene classification, from pixels to a label.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sparselets/arrays.hpp"
#include "sparselets/bank.hpp"
#include "sparselets/feature_kind.hpp"
#include "sparselets/features.hpp"

namespace sparselets {

// HOG without its truncation channel, then the mean and spread of a cell's CIELAB colour.
inline constexpr int kSceneChannels = 36;
inline constexpr int kSceneCell = 8;  // pixels

struct SceneLayout {
  std::vector<double> scales;     // of the levels, at most 1
  int views = 1;                  // 1; 2 adds the mirror image; 8 adds every turn of both
  int channels = kSceneChannels;  // or kHogChannels for plain HOG
};

// One map for each level and view, by level.
FeatureMaps scene_features(const ImageView& image, const SceneLayout& layout);

// Each filter's best response over the views, as (levels, filters, grid, grid). A sparselet bank
// works in 16 bits here, which rounds its responses by about 1% of their spread.
void describe_scene(const Bank& bank, const ImageView& image, const SceneLayout& layout, int grid,
                    float* out);

// Takes pictures of any size. Every method may be called from several threads at once.
class SceneClassifier {
 public:
  explicit SceneClassifier(const Arrays& arrays);

  // Shares `bank` instead of reading one from the arrays.
  SceneClassifier(const Arrays& arrays, const Bank& bank);

  // For a classifier on a network: shares `kind` instead of loading one from the arrays.
  SceneClassifier(const Arrays& arrays, std::shared_ptr<const FeatureKind> kind);

  // A classifier that Python saved. One on a network needs the library sparselets::onnx.
  static SceneClassifier load(const std::string& path);

  // Labels that were numbers in Python are written out, as in "3" or "0.5".
  const std::vector<std::string>& classes() const;

  // The SVM's score for each class.
  std::vector<float> scores(const ImageView& image) const;

  // The index of the class with the best score.
  int predict(const ImageView& image) const;

  // False for a model of format 1, until Python's `calibrate` has been run on it.
  bool calibrated() const;

  // For each class, in the order of the scores. Throws std::invalid_argument unless calibrated.
  std::vector<double> probabilities(const ImageView& image) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace sparselets
