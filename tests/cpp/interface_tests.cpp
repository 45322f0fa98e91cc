// The public C++ interface.
#include <stdexcept>

#include "sparselets/detector.hpp"
#include "sparselets/pursuit.hpp"
#include "sparselets/runtime.hpp"
#include "sparselets/scene.hpp"
#include "support.hpp"

namespace sparselets::test {
namespace {

using Floats = std::vector<float>;

std::string saved(const std::string& name) { return SPARSELETS_SAVED_MODELS "/" + name; }

Floats noise(std::size_t count, unsigned seed) {
  std::mt19937 random(seed);
  Floats values(count);
  for (float& value : values) value = float(random() % 2001) / 1000 - 1;
  return values;
}

void check_same(const Floats& values, const Floats& expected, double tolerance) {
  REQUIRE(values.size() == expected.size());
  check_close(values.data(), expected, tolerance);
}

Floats values(const FeatureView& map) { return {map.data, map.at(map.rows, 0)}; }

// Ripples and noise, with unused bytes after each row but the last.
struct Picture {
  static constexpr int kRows = 131;
  static constexpr int kCols = 173;
  static constexpr int kStride = 3 * kCols + 5;
  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(kRows * kStride - 5);

  Picture() {
    const Floats speckle = noise(bytes.size(), 1);
    for (int i = 0; i < int(bytes.size()); ++i) {
      const int y = i / kStride;
      const int x = i % kStride / 3;
      bytes[i] = std::uint8_t(128 + 80 * std::sin(x * y / 300.0 + y / 5.0) + 40 * speckle[i]);
    }
  }
  ImageView view() const { return {bytes.data(), kRows, kCols, kStride}; }
};

Floats plain_correlation(const BankShape& s, const Floats& weights, const FeatureView& map) {
  Floats out;
  for (int n = 0; n < s.count; ++n) {
    for (int y = 0; y + s.rows <= map.rows; ++y) {
      for (int x = 0; x + s.cols <= map.cols; ++x) {
        double sum = 0;
        const float* w = &weights[n * s.rows * s.cols * s.channels];
        for (int i = 0; i < s.rows; ++i) {
          for (int j = 0; j < s.cols * s.channels; ++j) sum += *w++ * map.at(y + i, x)[j];
        }
        out.push_back(float(sum));
      }
    }
  }
  return out;
}

void check_bank(const Bank& bank, const FeatureView& map, const Floats& expected) {
  Floats out(expected.size());
  bank.correlate({map}, {out.data()});
  check_same(out, expected, 1e-3);
  Floats best(bank.shape().count);
  bank.max_pool({map}, best.data());
  const std::size_t plane = expected.size() / best.size();
  Floats maxima;
  for (auto at = expected.begin(); at != expected.end(); at += plane) {
    maxima.push_back(*std::max_element(at, at + plane));
  }
  check_same(best, maxima, 1e-3);
}

TEST_CASE("banks correlate and pool") {
  constexpr int kRows = 29;
  constexpr int kCols = 41;
  for (const BankShape s :
       {BankShape{37, 6, 6, 32}, {5, 1, 1, 7}, {17, 13, 16, 3}, {3, 2, 3, 70}}) {
    CAPTURE(s.count);
    const int stride = kCols * s.channels + 3;
    const Floats weights = noise(s.count * s.rows * s.cols * s.channels, 2);
    const Floats features = noise(kRows * stride - 3, 3);
    const FeatureView map{features.data(), kRows, kCols, s.channels, stride};
    const Floats responses = plain_correlation(s, weights, map);
    check_bank(Bank::exact(s, weights.data()), map, responses);

    const std::int32_t starts[] = {0, 2, 2};
    const std::int32_t columns[] = {2, 0};
    const float activations[] = {0.5f, -2};
    const float bias[] = {0, 3};
    const std::size_t plane = responses.size() / s.count;
    Floats mixed(2 * plane, 3);
    for (std::size_t i = 0; i < plane; ++i) {
      mixed[i] = 0.5f * responses[2 * plane + i] - 2 * responses[i];
    }
    const Bank sparse = Bank::sparselet(s, weights.data(), {2, starts, columns, activations}, bias);
    check_bank(sparse, map, mixed);
  }
}

// The scalar set, which the Python tests compare with the references, sets the standard.
TEST_CASE("features are the same on every kernel set") {
  const Picture picture;
  const Floats features = values(hog(picture.view(), 5).levels[0]);
  const Floats scene = values(scene_features(picture.view(), {{1.0}, 8}).levels[7]);
  static const Floats expected = features;
  static const Floats expected_scene = scene;
  check_same(features, expected, 1e-5);
  check_same(scene, expected_scene, 1e-4);
  const FeatureMaps pyramid = hog_pyramid(picture.view(), 10, 3);
  REQUIRE(pyramid.levels.size() == 8);
  CHECK(values(pyramid.levels[0]) == features);
}

TEST_CASE("sparselets describe a scene in 16 bits") {
  const BankShape s{19, 6, 6, kSceneChannels};
  const Floats weights = noise(s.count * s.rows * s.cols * s.channels, 4);
  const std::int32_t starts[] = {0, 2, 3};
  const std::int32_t columns[] = {2, 18, 7};
  const float activations[] = {0.5f, -1, 1};
  const Bank bank = Bank::sparselet(s, weights.data(), {2, starts, columns, activations});
  const Picture picture;
  const SceneLayout layout{{1.0}, 2};
  Floats described(2);
  describe_scene(bank, picture.view(), layout, 1, described.data());
  Floats pooled(2);
  bank.max_pool(scene_features(picture.view(), layout).levels, pooled.data());
  check_same(described, pooled, 0.05);
}

Floats best_scores(const Detector& detector, std::size_t pyramid_bytes, int threads) {
  DetectOptions options;
  options.thresholds = {0.1};
  options.pyramid_bytes = pyramid_bytes;
  set_num_threads(threads);
  Floats scores;
  for (const Detection& found : detector.detect(Picture().view(), options)) {
    scores.push_back(float(found.score));
  }
  REQUIRE(scores.size() >= 5);
  scores.resize(5);
  return scores;
}

TEST_CASE("detections do not depend on the kernel set, tiles, threads or compression") {
  const Detector exact = Detector::load(saved("v1-detector.npz"));
  const Floats scores = best_scores(exact, 1 << 30, 1);
  static const Floats expected = scores;
  check_same(scores, expected, 5e-3);
  CHECK(best_scores(exact, 0, 2) == scores);
  check_same(best_scores(Detector::load(saved("v1-rescoring.npz")), 1 << 30, 2), scores, 1e-4);
}

TEST_CASE("BGR and grey pixels give what the same picture gives in RGB") {
  const Picture picture;
  std::vector<std::uint8_t> bgr, grey, three_greys;
  for (int y = 0; y < Picture::kRows; ++y) {
    for (int x = 0; x < Picture::kCols; ++x) {
      const std::uint8_t* pixel = &picture.bytes[y * Picture::kStride + 3 * x];
      bgr.insert(bgr.end(), {pixel[2], pixel[1], pixel[0]});
      grey.push_back(pixel[0]);
      three_greys.insert(three_greys.end(), 3, pixel[0]);
    }
  }
  const auto results = [](const ImageView& image) {
    Floats all = SceneClassifier::load(saved("v2-classifier.npz")).scores(image);
    for (const float value : values(hog(image).levels[0])) all.push_back(value);
    for (const char* name : {"v2-trained.npz", "v2-dlib.npz"}) {
      const Detector detector = Detector::load(saved(name));
      const std::vector<double> thresholds(detector.classes().size(), -INFINITY);
      all.push_back(float(detector.detect(image, {thresholds}).at(0).score));
    }
    return all;
  };
  const auto view = [](const std::vector<std::uint8_t>& bytes, PixelFormat format) {
    return ImageView{bytes.data(), Picture::kRows, Picture::kCols,
                     std::ptrdiff_t(bytes.size()) / Picture::kRows, format};
  };
  CHECK(results(view(bgr, PixelFormat::kBgr)) == results(picture.view()));
  CHECK(results(view(grey, PixelFormat::kGrey)) == results(view(three_greys, PixelFormat::kRgb)));
}

TEST_CASE("a saved bank loads as a bank only") {
  CHECK(Bank::load(saved("v1-sparselets.npz")).shape().count == 6);
  CHECK_THROWS_WITH_AS(Detector::load(saved("v1-bank.npz")), doctest::Contains("v1-bank.npz: "),
                       std::invalid_argument);
  CHECK_THROWS_WITH_AS(Bank::load(saved("v1-detector.npz")), doctest::Contains("v1-detector.npz: "),
                       std::invalid_argument);
}

TEST_CASE("pursuit goes by normalised correlation") {
  const double gram[] = {4, 0, 0, 1};
  const double products[] = {3, 2};
  std::int32_t index;
  double value;
  pursue(gram, products, 2, 1, 1, &index, &value);
  CHECK(index == 1);
  CHECK(value == 2);
}

}  // namespace
}  // namespace sparselets::test
