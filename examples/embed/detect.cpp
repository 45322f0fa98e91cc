// Runs a saved detector on raw RGB bytes and prints: class score x1 y1 x2 y2.
#include <cstdio>
#include <fstream>
#include <iterator>
#include <sparselets/detector.hpp>
#include <sparselets/runtime.hpp>
#include <stdexcept>

int main(int count, char** arguments) try {
  if (count != 6)
    throw std::invalid_argument("usage: detect MODEL.npz PIXELS ROWS COLS ROW_STRIDE");
  std::ifstream file(arguments[2], std::ios::binary);
  const std::vector<std::uint8_t> pixels(std::istreambuf_iterator<char>(file), {});
  const sparselets::ImageView image{pixels.data(), std::stoi(arguments[3]), std::stoi(arguments[4]),
                                    std::stoi(arguments[5])};
  if (image.row_stride < 0 || image.rows * image.row_stride > std::ptrdiff_t(pixels.size())) {
    throw std::invalid_argument("the pixel file is missing or too short");
  }

  sparselets::set_num_threads(2);
  const auto detector = sparselets::Detector::load(arguments[1]);
  for (const sparselets::Detection& d : detector.detect(image)) {
    std::printf("%s %.17g %.17g %.17g %.17g %.17g\n", detector.classes()[d.model].c_str(), d.score,
                d.box.x1, d.box.y1, d.box.x2, d.box.y2);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
