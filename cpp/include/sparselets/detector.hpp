// Detectors of one or many classes, from pixels to boxes.
#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sparselets/arrays.hpp"
#include "sparselets/views.hpp"

namespace sparselets {

namespace detail {
struct Plan;
}

struct Placement {
  Box box;  // not clipped to the image
  int filter;
  int level, y, x;     // top-left cell in hog_pyramid's level; negative levels are the extra octave
  int dy = 0, dx = 0;  // its anchor minus that cell
};

struct Detection {
  Box box;
  double score;
  double proposal;  // the sparselets' score if the model rescores, otherwise `score`
  int model;        // index into Detector::classes()
  std::vector<Placement> parts;
  std::vector<Placement> roots = {};
  int component = 0;                 // which of the class's start rules gave it
  double angle = 0;                  // in degrees, anticlockwise
  double probability = 0;            // NaN if the class is not calibrated
  std::vector<float> features = {};  // if asked for: under each root, then under each part
};

struct DetectOptions {
  // One per class; empty for Detector::thresholds(). A class at infinity is not searched for.
  std::vector<double> thresholds;
  bool regress = true;
  // Bounds on the square root of the detection window's area, in pixels. Setting either replaces
  // the range of sizes that a trained class has. The image is enlarged, up to four times, for a
  // min_size that is above 0 and under the class's smallest window.
  std::optional<double> min_size = {}, max_size = {};
  // A larger pyramid is not kept whole: its finest levels are computed tile by tile, with equal
  // results.
  std::size_t pyramid_bytes = std::size_t{384} << 20;
  // Enlarges the image first, for small objects. Boxes and sizes refer to the image as given.
  double zoom = 1;
  std::size_t limit = std::numeric_limits<std::size_t>::max();  // detections of each class

  // For training. A window must have at least this intersection over union with `within`, and less
  // with every box to `avoid`.
  std::optional<Box> within = {};
  std::vector<Box> avoid = {};
  double overlap = 0.5;
  bool with_features = false;
  bool rivals = true;  // whether rival classes suppress each other's detections
};

// Where one call spent its time and work.
struct DetectProfile {
  // In seconds, on one thread.
  double pyramid = 0, roots = 0, parts = 0, deformation = 0, selection = 0;
  std::size_t candidates = 0, rescored = 0, responses = 0;  // rescored: given an exact score
};

class Detector {
 public:
  explicit Detector(const Arrays& arrays);

  // A detector that Python saved.
  static Detector load(const std::string& path);

  const std::vector<std::string>& classes() const;

  // By class: the default, which balances precision and recall, and a lower one that finds most
  // objects among many false alarms.
  const std::vector<double>& thresholds() const;
  const std::vector<double>& recall_thresholds() const;

  // Best first. May be called from several threads at once.
  std::vector<Detection> detect(const ImageView& image, const DetectOptions& options = {},
                                DetectProfile* profile = nullptr) const;

 private:
  std::shared_ptr<const detail::Plan> plan_;
};

}  // namespace sparselets
