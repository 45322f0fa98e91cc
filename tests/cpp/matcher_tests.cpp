// The matcher's public interface, and the sampling kernels under it.
#include "sparselets/matcher.hpp"

#include <stdexcept>

#include "support.hpp"

namespace sparselets::test {
namespace {

using Pixels = std::vector<std::uint8_t>;
constexpr int kRows = 90, kCols = 120;

// A sum of waves, different in each colour.
Pixels waves(PixelFormat format) {
  const int channels = format == PixelFormat::kGrey ? 1 : 3;
  Pixels pixels;
  for (int i = 0; i < kRows * kCols * channels; ++i) {
    const int colour = format == PixelFormat::kBgr ? 2 - i % 3 : i % channels;
    const double x = i / channels % kCols, y = i / channels / kCols;
    const double value = std::sin(x * x / 410 + y / 5 + 2 * colour) + std::sin(x * y / 290 - x / 4);
    pixels.push_back(std::uint8_t(128 + 60 * value));
  }
  return pixels;
}

ImageView view_of(const Pixels& pixels, PixelFormat format) {
  return {pixels.data(), kRows, kCols, std::ptrdiff_t(pixels.size()) / kRows, format};
}

// 60 x 50 pixels, with their centre at (70, 45).
ImageView crop_of(const ImageView& image) {
  return {image.data + 20 * image.row_stride + 40 * image.channels(), 50, 60, image.row_stride,
          image.format};
}

TEST_CASE("a matcher finds a crop in every pixel format") {
  for (const PixelFormat format : {PixelFormat::kRgb, PixelFormat::kBgr, PixelFormat::kGrey}) {
    const PixelFormat own = format == PixelFormat::kGrey ? format : PixelFormat::kRgb;
    const Pixels source = waves(own), pixels = waves(format);
    const Matcher matcher({Template{crop_of(view_of(source, own))}}, {-180, 180}, {0.9, 1.1});
    const auto matches = matcher.find(view_of(pixels, format), {0.95});
    REQUIRE(matches.size() == 1);
    const Match& m = matches[0];
    const double found[] = {m.centre.x, m.centre.y,     m.angle,       m.scale,
                            m.score,    m.corners[1].x, m.corners[1].y};
    check_close(found, Doubles{70, 45, 0, 1, 1, 100, 20}, 0.02);
    CHECK(matcher.names() == std::vector<std::string>{"0"});
  }
}

TEST_CASE("a matcher reads rows that run upwards") {
  const Pixels pixels = waves(PixelFormat::kGrey);
  const ImageView image{&pixels[(kRows - 1) * kCols], kRows, kCols, -kCols, PixelFormat::kGrey};
  const auto matches = Matcher({Template{crop_of(image)}}).find(image, {0.95});
  REQUIRE(matches.size() == 1);
  CHECK(std::hypot(matches[0].centre.x - 70, matches[0].centre.y - 45) < 0.02);
}

TEST_CASE("a matcher refuses bad input") {
  const Pixels pixels = waves(PixelFormat::kRgb), nothing(kRows * kCols);
  const ImageView image = view_of(pixels, PixelFormat::kRgb);
  CHECK_THROWS_AS(Matcher({Template{}}), std::invalid_argument);
  CHECK_THROWS_AS(Matcher({Template{image, nothing.data()}}), std::invalid_argument);
  CHECK_THROWS_AS(Matcher({Template{image}}).find(crop_of(image)), std::invalid_argument);
  CHECK_THROWS_AS(Matcher::load(SPARSELETS_SAVED_MODELS "/v1-bank.npz"), std::invalid_argument);
}

TEST_CASE("samples of a ramp are exact, and its edges repeat") {
  Random random;
  const Pixels bytes = {0, 3, 6, 10, 13, 16};
  const std::vector<float> floats(bytes.begin(), bytes.end());
  for (const int n : sizes_around(128)) {
    Padded<float> x(n, random, -1, 3), y(n, random, -1, 3), values(n, 0), across(n, 0), down(n, 0);
    const detail::MappedPoints points{x.data(), y.data(), n, 0, 1, 0.25f, 0.5f, 0, 0};
    Doubles expected;
    for (int i = 0; i < n; ++i) {
      expected.push_back(3 * std::clamp(y[i] + 0.25, 0.0, 2.0) +
                         10 * std::clamp(0.5 * x[i], 0.0, 1.0));
    }
    kernels().sample_pixels({bytes.data(), 2, 3, 3}, 1, nullptr, points, {values.data()});
    check_close(values.data(), expected, 1e-4);
    kernels().sample_floats({floats.data(), 2, 3, 3}, points,
                            {values.data(), across.data(), down.data()});
    check_close(values.data(), expected, 1e-4);
    check_close(across.data(), Doubles(n, 5), 1e-4);
    check_close(down.data(), Doubles(n, 3), 1e-4);
  }
}

}  // namespace
}  // namespace sparselets::test
