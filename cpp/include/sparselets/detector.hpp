// Deformable part models, from pixels to boxes.
#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "sparselets/arrays.hpp"
#include "sparselets/views.hpp"

namespace sparselets {

// In pixels: 0-based and half-open.
struct Box {
  double x1, y1, x2, y2;
};

struct Placement {
  Box box;  // not clipped to the image
  int filter;
  int level, y, x;  // top-left cell in hog_pyramid's level; negative levels are the extra octave
};

struct Detection {
  Box box;
  double score;
  double proposal;  // the sparselets' score if the model rescores, otherwise `score`
  int model;        // index into Detector::classes()
  std::vector<Placement> parts;
};

struct DetectOptions {
  std::vector<double> thresholds;  // one per class; empty for each model's own
  bool regress = true;
  // Bounds on the square root of the detection window's area, in pixels.
  double min_size = 0, max_size = std::numeric_limits<double>::infinity();
  // A larger pyramid is not held: its finest levels are computed tile by tile, with equal results.
  std::size_t pyramid_bytes = std::size_t{384} << 20;
};

// Where one call spent its time and work.
struct DetectProfile {
  double pyramid = 0, roots = 0, parts = 0, deformation = 0,
         selection = 0;                                     // seconds, on one thread
  std::size_t candidates = 0, rescored = 0, responses = 0;  // rescored: given an exact score
};

class Detector {
 public:
  explicit Detector(const Arrays& arrays);

  // A detector that Python saved.
  static Detector load(const std::string& path);

  const std::vector<std::string>& classes() const;

  // Best first. May be called from several threads at once.
  std::vector<Detection> detect(const ImageView& image, const DetectOptions& options = {},
                                DetectProfile* profile = nullptr) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace sparselets
