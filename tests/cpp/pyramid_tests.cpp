// Any part of a level is the same, to the last bit, however much of the pyramid is cached.
#include "features/pyramid.hpp"
#include "support.hpp"

namespace sparselets::test {
namespace {

using namespace detail;

void check_parts(const ImageView& image, const PyramidSpec& spec, std::size_t budget,
                 Random& random) {
  const FeatureMaps whole = compute_levels(image, spec);
  const std::unique_ptr<Pyramid> pyramid = make_pyramid(image, spec, 1);
  Buffer<> memory;
  pyramid->compute(std::vector<bool>(pyramid->end(), true), budget);
  for (int level = 0; level < pyramid->end(); ++level) {
    CAPTURE(level);
    const Rect extent = pyramid->extent(level);
    if (extent.empty()) continue;
    const int y0 = random.between<int>(0, extent.y1 - 1);
    const int x0 = random.between<int>(0, extent.x1 - 1);
    const Rect rect{y0, x0, random.between<int>(y0 + 1, extent.y1),
                    random.between<int>(x0 + 1, extent.x1)};
    const LevelPart part = pyramid->part(level, rect, memory);
    for (int y = rect.y0; y < rect.y1; ++y) {
      const float* expected = whole.levels[level].at(y, x0);
      check_close(part.at(y, x0), Doubles(expected, expected + rect.cols() * kHogChannels));
    }
  }
}

TEST_CASE("parts of levels") {
  constexpr double kZooms[] = {1, 0.3, 2, 1.4, 1};
  constexpr int kCells[] = {8, 2, 4, 6, 8, 16, 64};
  constexpr const char* kKinds[] = {"HOG", "COLOUR_HOG", "DLIB_HOG"};
  Random random;
  for (int trial = 0; trial < 105; ++trial) {
    CAPTURE(trial);
    const PyramidSpec spec{built_in_features(kKinds[trial % 3]), kCells[trial % 7], 2, false,
                           kZooms[trial % 5]};
    const int rows = random.between<int>(1, 7 * spec.cell / spec.zoom);
    const int cols = random.between<int>(1, 200);
    // A caller's image has no slack: a sanitizer sees any read past these bytes.
    std::vector<std::uint8_t> pixels(3 * rows * cols);
    for (std::uint8_t& byte : pixels) byte = random.between<std::uint8_t>(0, 255);
    check_parts({pixels.data(), rows, cols, 3 * cols}, spec, trial % 2 * 20'000, random);
  }
}

}  // namespace
}  // namespace sparselets::test
