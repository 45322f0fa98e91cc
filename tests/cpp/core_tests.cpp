// Tests of the public C++ interface on every kernel set. They need no Python, so they also run
// under an emulator. The argument is the folder tests/saved.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <stdexcept>

#include "sparselets/detector.hpp"
#include "sparselets/pursuit.hpp"
#include "sparselets/runtime.hpp"
#include "sparselets/scene.hpp"

namespace {

using namespace sparselets;
using Floats = std::vector<float>;

int passed = 0, failed = 0;

void check(bool condition, const char* what) {
  ++(condition ? passed : failed);
  if (!condition) std::printf("FAILED on %s: %s\n", kernel_set().c_str(), what);
}

Floats noise(std::size_t count, unsigned seed) {
  std::mt19937 random(seed);
  Floats values(count);
  for (float& value : values) value = float(random() % 2001) / 1000 - 1;
  return values;
}

bool close(const Floats& a, const Floats& b, float tolerance) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](float x, float y) { return std::abs(x - y) <= tolerance; });
}

Floats values(const FeatureView& map) { return {map.data, map.at(map.rows, 0)}; }

// Ripples and noise, with unused bytes after each row but the last.
struct Picture {
  static constexpr int kRows = 131, kCols = 173, kStride = 3 * kCols + 5;
  std::vector<std::uint8_t> bytes = std::vector<std::uint8_t>(kRows * kStride - 5);

  Picture() {
    const Floats grain = noise(bytes.size(), 1);
    for (int i = 0; i < int(bytes.size()); ++i) {
      const int y = i / kStride, x = i % kStride / 3;
      bytes[i] = std::uint8_t(128 + 80 * std::sin(x * y / 300.0 + y / 5.0) + 40 * grain[i]);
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
  Floats out(expected.size()), best(bank.shape().count), maxima;
  bank.correlate({map}, {out.data()});
  check(close(out, expected, 1e-3f), "correlate");
  bank.max_pool({map}, best.data());
  const std::size_t plane = expected.size() / best.size();
  for (auto at = expected.begin(); at != expected.end(); at += plane) {
    maxima.push_back(*std::max_element(at, at + plane));
  }
  check(close(best, maxima, 1e-3f), "max_pool");
}

void test_banks() {
  for (const BankShape s :
       {BankShape{37, 6, 6, 32}, {5, 1, 1, 7}, {17, 13, 16, 3}, {3, 2, 3, 70}}) {
    const int rows = 29, cols = 41, stride = cols * s.channels + 3;
    const Floats weights = noise(s.count * s.rows * s.cols * s.channels, 2);
    const Floats features = noise(rows * stride - 3, 3);
    const FeatureView map{features.data(), rows, cols, s.channels, stride};
    const Floats responses = plain_correlation(s, weights, map);
    check_bank(Bank::exact(s, weights.data()), map, responses);

    const std::int32_t starts[] = {0, 2, 2}, columns[] = {2, 0};
    const float activations[] = {0.5f, -2}, bias[] = {0, 3};
    const std::size_t plane = responses.size() / s.count;
    Floats mixed(2 * plane, 3);
    for (std::size_t i = 0; i < plane; ++i)
      mixed[i] = 0.5f * responses[2 * plane + i] - 2 * responses[i];
    check_bank(Bank::sparselet(s, weights.data(), {2, starts, columns, activations}, bias), map,
               mixed);
  }
}

// The scalar set, which the Python tests compare with the references, sets the standard.
void test_features() {
  const Picture picture;
  const Floats features = values(hog(picture.view(), 5).levels[0]);
  const Floats scene = values(scene_features(picture.view(), {{1.0}, 8}).levels[7]);
  static const Floats expected = features, expected_scene = scene;
  check(close(features, expected, 1e-5f), "hog");
  check(close(scene, expected_scene, 1e-4f), "scene features");
  const FeatureMaps pyramid = hog_pyramid(picture.view(), 10, 3);
  check(pyramid.levels.size() == 8 && values(pyramid.levels[0]) == features, "pyramid");
}

// Sparselets describe a scene in 16 bits.
void test_scene() {
  const BankShape s{19, 6, 6, kSceneChannels};
  const Floats weights = noise(s.count * s.rows * s.cols * s.channels, 4);
  const std::int32_t starts[] = {0, 2, 3}, columns[] = {2, 18, 7};
  const float activations[] = {0.5f, -1, 1};
  const Bank bank = Bank::sparselet(s, weights.data(), {2, starts, columns, activations});
  const Picture picture;
  const SceneLayout layout{{1.0}, 2};
  Floats described(2), pooled(2);
  describe_scene(bank, picture.view(), layout, 1, described.data());
  bank.max_pool(scene_features(picture.view(), layout).levels, pooled.data());
  check(close(described, pooled, 0.05f), "scene descriptor");
}

Floats best_scores(const Detector& detector, std::size_t pyramid_bytes, int threads) {
  DetectOptions options;
  options.thresholds = {0.1};
  options.pyramid_bytes = pyramid_bytes;
  set_num_threads(threads);
  Floats scores;
  for (const Detection& d : detector.detect(Picture().view(), options))
    scores.push_back(float(d.score));
  scores.resize(std::min<std::size_t>(scores.size(), 5));
  return scores;
}

void test_detectors(const std::string& saved) {
  const Detector exact = Detector::load(saved + "/v1-detector.npz");
  const Floats scores = best_scores(exact, 1 << 30, 1);
  static const Floats expected = scores;
  check(scores.size() == 5 && close(scores, expected, 5e-3f), "detection");
  check(best_scores(exact, 0, 2) == scores, "tiled detection on two threads");
  const Detector fast = Detector::load(saved + "/v1-rescoring.npz");
  check(close(best_scores(fast, 1 << 30, 2), scores, 1e-4f), "rescoring");
  check(Bank::load(saved + "/v1-sparselets.npz").shape().count == 6, "loading a bank");
  try {
    Detector::load(saved + "/v1-bank.npz");
    check(false, "a bank is not a detector");
  } catch (const std::invalid_argument&) {
  }
}

void test_pursuit() {
  const double gram[] = {4, 0, 0, 1}, products[] = {3, 2};
  std::int32_t index;
  double value;
  pursue(gram, products, 2, 1, 1, &index, &value);
  check(index == 1 && value == 2, "pursuit goes by normalised correlation");
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) return std::puts("usage: core_tests tests/saved"), 2;
  for (const std::string& name : kernel_sets()) {
    std::printf("kernel set %s\n", name.c_str());
    use_kernel_set(name);
    test_banks();
    test_features();
    test_scene();
    test_detectors(arguments[1]);
    test_pursuit();
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed != 0;
}
