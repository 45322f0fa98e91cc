// Finds every copy of a template, at any angle and scale.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sparselets/arrays.hpp"
#include "sparselets/views.hpp"

namespace sparselets {

inline constexpr std::int64_t kMaxTemplatePixels = 1 << 24;
inline constexpr double kMaxTemplateScale = 10;  // and its inverse is the least

struct Point {
  double x = 0, y = 0;
};

// Both ends belong to it.
struct Range {
  double low = 0, high = 0;
};

struct Template {
  ImageView image;
  // A byte for each pixel, row after row without gaps: 0 leaves the pixel out. Null keeps them all.
  const std::uint8_t* mask = nullptr;
  std::string name = {};  // by default, its index
};

struct MatchOptions {
  double threshold = 0.8;  // the least score
  double overlap = 0.5;    // the most of a match that a better one may cover
};

struct Match {
  int index = 0;     // of the template
  Point centre;      // of the template's rectangle; pixel (0, 0) covers 0 to 1
  double angle = 0;  // in degrees anticlockwise
  double scale = 1;
  double score = 0;              // the correlation coefficient under the mask
  std::array<Point, 4> corners;  // of the template: top left, top right, bottom right, bottom left
};

// Every method may be called from several threads at once. Bad input throws std::invalid_argument.
class Matcher {
 public:
  // Copies the templates. Angles are in degrees anticlockwise.
  explicit Matcher(const std::vector<Template>& templates, Range angles = {0, 0},
                   Range scales = {1, 1});

  explicit Matcher(const Arrays& arrays);

  // A matcher that Python saved.
  static Matcher load(const std::string& path);

  const std::vector<std::string>& names() const;

  // The best comes first.
  std::vector<Match> find(const ImageView& image, const MatchOptions& options = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace sparselets
