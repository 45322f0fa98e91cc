// Runs a saved scene classifier on raw RGB bytes. Prints the label, then a line for each class:
// its name, its score and, if the model is calibrated, its probability, with tabs between.
#include <cstdio>
#include <fstream>
#include <iterator>
#include <sparselets/scene.hpp>
#include <stdexcept>

int main(int count, char** arguments) try {
  if (count != 5) throw std::invalid_argument("usage: classify MODEL.npz PIXELS ROWS COLS");
  std::ifstream file(arguments[2], std::ios::binary);
  const std::vector<std::uint8_t> pixels(std::istreambuf_iterator<char>(file), {});
  const int rows = std::stoi(arguments[3]);
  const int cols = std::stoi(arguments[4]);
  if (3.0 * rows * cols != double(pixels.size())) {
    throw std::invalid_argument("the pixel file is missing or has another size");
  }
  const sparselets::ImageView image{pixels.data(), rows, cols, std::ptrdiff_t{3} * cols};

  const auto classifier = sparselets::SceneClassifier::load(arguments[1]);
  std::printf("%s\n", classifier.classes()[classifier.predict(image)].c_str());

  const std::vector<float> scores = classifier.scores(image);
  std::vector<double> probabilities;
  if (classifier.calibrated()) probabilities = classifier.probabilities(image);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    std::printf("%s\t%.17g", classifier.classes()[i].c_str(), scores[i]);
    if (classifier.calibrated()) std::printf("\t%.17g", probabilities[i]);
    std::printf("\n");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
