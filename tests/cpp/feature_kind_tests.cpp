// A program's own kind of features, under a detector that Python saved.
#include "sparselets/feature_kind.hpp"

#include <stdexcept>

#include "sparselets/detector.hpp"
#include "support.hpp"

namespace sparselets::test {
namespace {

// The colour of each cell's first pixel, times a saved gain.
class Samples final : public FeatureKind {
 public:
  explicit Samples(const Arrays& arrays)
      : gain_(*static_cast<const float*>(arrays.at("gain").data.get())) {}

  FeatureSpec spec() const override {
    FeatureSpec own;
    own.channels = 3;
    own.stride = 8;
    own.window = 32;
    return own;
  }

  FeatureMaps map(const ImageView& pixels) const override {
    const auto cells = std::make_shared<std::vector<float>>();
    for (int y = 0; y < pixels.rows; y += 8) {
      for (int x = 0; x < pixels.cols; x += 8) {
        for (int c = 0; c < 3; ++c)
          cells->push_back(gain_ * pixels.data[y * pixels.row_stride + 3 * x + c]);
      }
    }
    const int cols = (pixels.cols + 7) / 8;
    return {{{cells->data(), (pixels.rows + 7) / 8, cols, 3, 3 * cols}}, {}, cells};
  }

 private:
  float gain_;
};

// The model's one class scores half of red less blue, and doubles the width of its cell's box.
TEST_CASE("a saved detector runs on a registered kind") {
  const std::string path = SPARSELETS_SAVED_MODELS "/samples.npz";
  register_feature_kind("samples", nullptr);
  CHECK_THROWS_WITH_AS(Detector::load(path), doctest::Contains("register_feature_kind"),
                       std::invalid_argument);
  register_feature_kind("samples",
                        [](const Arrays& arrays) { return std::make_shared<Samples>(arrays); });
  const Detector detector = Detector::load(path);

  std::vector<std::uint8_t> pixels(3 * 50 * 70);
  for (const PixelFormat format : {PixelFormat::kRgb, PixelFormat::kBgr}) {
    std::fill(pixels.begin(), pixels.end(), 0);
    pixels[3 * (40 * 70 + 16) + (format == PixelFormat::kRgb ? 0 : 2)] = 200;
    const std::vector<Detection> found = detector.detect({pixels.data(), 50, 70, 3 * 70, format});
    REQUIRE(found.size() == 1);
    const Box& box = found[0].box;
    const double got[] = {found[0].score, box.x1, box.y1, box.x2, box.y2};
    check_close(got, Doubles{100, 16, 40, 32, 48}, 1e-3);
  }
}

}  // namespace
}  // namespace sparselets::test
