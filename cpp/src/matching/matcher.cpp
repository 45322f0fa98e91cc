// The public face of a matcher: it checks its arguments, runs the searches and merges their finds.
#include "sparselets/matcher.hpp"

#include <tuple>

#include "matching/score.hpp"
#include "matching/search.hpp"
#include "matching/suppress.hpp"
#include "support/labels.hpp"
#include "support/table.hpp"

namespace sparselets {
namespace {

using namespace detail::matching;
using detail::require;

constexpr double kWidestScales = 1.42;  // the ratio that one search covers
constexpr int kLeastPixels = 9;
constexpr double kPerfect = 0.9999;  // what rounding leaves of a score of 1

// The fits rank an object's poses nearly as the score does. Scoring a large template takes long, so
// only its best few are scored.
constexpr double kLargeArea = 2000;
constexpr int kScoredRivals = 2;
constexpr double kSameObject = 0.8;  // overlap

// One template, in grey or in colour, within a narrow range of scales.
struct Task {
  int index;
  Search search;
  Scorer scorer;

  auto levels_key() const { return std::tie(search.pyramid().mix, search.pyramid().base); }
};

void add_tasks(std::vector<Task>& tasks, int index, const Pattern& pattern,
               const PoseRange& range) {
  const double ratio = range.scales.high / range.scales.low;
  const int count = std::max(int(std::ceil(std::log(ratio) / std::log(kWidestScales))), 1);
  const auto scale = [&](double i) { return range.scales.low * std::pow(ratio, i / count); };
  for (int i = 0; i < count; ++i) {
    tasks.push_back(
        {index, Search(pattern, range, {scale(i), scale(i + 1)}), Scorer(pattern, scale(i + 0.5))});
  }
}

void check_ranges(Range angles, Range scales) {
  require(std::abs(angles.low) <= 720 && std::abs(angles.high) <= 720 && angles.low <= angles.high,
          "angles are the lowest and the highest, in degrees from -720 to 720, such as (-10, 10); "
          "got (",
          angles.low, ", ", angles.high, ")");
  require(1 / kMaxTemplateScale <= scales.low && scales.low <= scales.high &&
              scales.high <= kMaxTemplateScale,
          "scales are the lowest and the highest, from ", 1 / kMaxTemplateScale, " to ",
          kMaxTemplateScale, ", such as (0.8, 1.25); got (", scales.low, ", ", scales.high, ")");
}

Template read_template(const Arrays& arrays, std::size_t index, const std::string& name) {
  const std::string prefix = "template" + std::to_string(index);
  const Array &pixels = detail::array_of(arrays, prefix + ".pixels"),
              &mask = detail::array_of(arrays, prefix + ".mask");
  const auto& size = mask.shape;
  require(pixels.type == "|u1" && mask.type == "|u1" && size.size() == 2 &&
              pixels.shape == std::vector<std::int64_t>{size[0], size[1], 3} &&
              std::max(size[0], size[1]) <= kMaxSide,
          "the model's '", prefix, "' has the wrong type or shape");
  const auto bytes = [](const Array& a) { return static_cast<const std::uint8_t*>(a.data.get()); };
  return {{bytes(pixels), int(size[0]), int(size[1]), 3 * size[1]}, bytes(mask), name};
}

Matcher read_matcher(const Arrays& arrays) {
  const auto range = [&](const std::string& name) {
    const detail::Table<double> ends(arrays, name, {2});
    return Range{ends[0], ends[1]};
  };
  std::vector<Template> templates;
  for (const std::string& name : detail::label_texts(detail::array_of(arrays, "names"))) {
    templates.push_back(read_template(arrays, templates.size(), name));
  }
  return Matcher(templates, range("angles"), range("scales"));
}

}  // namespace

struct Matcher::State {
  Range angles;  // in degrees
  PoseRange range;
  std::vector<std::string> names;
  std::vector<Shape> shapes;

  // Colour templates are also kept in grey, for grey images.
  std::vector<Task> colour_tasks, grey_tasks;
  bool has_colour = false;

  void add(const Template& given);
  Match describe(const Candidate& candidate) const;
};

void Matcher::State::add(const Template& given) {
  const ImageView& image = given.image;
  const int index = int(names.size());
  names.push_back(given.name.empty() ? std::to_string(index) : given.name);
  const std::string subject = "template '" + names.back() + "'";
  detail::naming(subject, [&] { detail::check_image(image); });
  require(std::int64_t{image.rows} * image.cols <= kMaxTemplatePixels, subject, " has ", image.cols,
          " x ", image.rows, " pixels, past the limit of ", kMaxTemplatePixels);
  const Shape& shape = shapes.emplace_back(given);
  require(shape.area() > 0, "the mask of ", subject, " is empty: it leaves out every pixel");
  const bool colour = !is_grey(image);
  const Pattern pattern(image, shape, colour);
  require(!pattern.flat(), subject, " is flat: it has one colour",
          given.mask ? " under its mask" : "",
          ", so nothing correlates with it. Include some of the background around the object");
  require(shape.area() * range.scales.low * range.scales.low >= kLeastPixels, subject,
          " is too small: at scale ", range.scales.low, " it covers fewer than ", kLeastPixels,
          " pixels");
  const std::size_t first = colour_tasks.size();
  detail::naming(subject, [&] { add_tasks(colour_tasks, index, pattern, range); });
  has_colour |= colour;
  if (!colour) {
    grey_tasks.insert(grey_tasks.end(), colour_tasks.begin() + first, colour_tasks.end());
  } else if (const Pattern grey(image, shape, false); !grey.flat()) {
    detail::naming(subject, [&] { add_tasks(grey_tasks, index, grey, range); });
  }
}

Match Matcher::State::describe(const Candidate& candidate) const {
  const Pose& pose = candidate.pose;
  double angle = pose.angle / kDegree;
  if (range.whole_turn()) angle -= 360 * std::floor((angle - angles.low + 1e-3) / 360);
  Match match{candidate.index, pose.centre,     std::clamp(angle, angles.low, angles.high),
              pose.scale,      candidate.score, shapes[candidate.index].corners()};
  for (Point& corner : match.corners) corner = pose.to_image()(corner);
  return match;
}

Matcher::Matcher(const std::vector<Template>& templates, Range angles, Range scales) {
  require(!templates.empty(), "a matcher needs at least one template");
  check_ranges(angles, scales);
  const auto state = std::make_shared<State>();
  state->angles = angles;
  state->range = {{angles.low * kDegree, angles.high * kDegree}, scales};
  for (const Template& given : templates) state->add(given);
  for (auto* tasks : {&state->colour_tasks, &state->grey_tasks}) {
    std::stable_sort(tasks->begin(), tasks->end(),
                     [](const Task& a, const Task& b) { return a.levels_key() < b.levels_key(); });
  }
  state_ = state;
}

Matcher::Matcher(const Arrays& arrays) : Matcher(read_matcher(arrays)) {}

Matcher Matcher::load(const std::string& path) {
  return detail::load_model(path, [](const Arrays& arrays) { return Matcher(arrays); });
}

const std::vector<std::string>& Matcher::names() const { return state_->names; }

std::vector<Match> Matcher::find(const ImageView& image, const MatchOptions& options) const {
  const State& state = *state_;
  require(options.threshold > 0 && options.threshold <= 1,
          "the threshold is a correlation coefficient above 0 and at most 1, got ",
          options.threshold);
  require(options.overlap >= 0 && options.overlap < 1,
          "the overlap is a share from 0 to less than 1, got ", options.overlap);
  detail::check_image(image);
  for (std::size_t i = 0; i < state.shapes.size(); ++i) {
    const Plane& mask = state.shapes[i].mask();
    require(state.shapes[i].fits(image.rows, image.cols, state.range), "template '", state.names[i],
            "' of ", mask.cols(), " x ", mask.rows(), " pixels is larger than the image of ",
            image.cols, " x ", image.rows, " at every angle and scale that is searched");
  }
  require(std::min(image.rows, image.cols) >= 2, "the image must have at least 2 x 2 pixels");

  const detail::Resize whole(image.rows, image.cols, 1);
  const auto& tasks = state.has_colour && is_grey(image) ? state.grey_tasks : state.colour_tasks;
  std::vector<Candidate> found;
  std::vector<Plane> levels;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const Task& task = tasks[i];
    if (i > 0 && task.levels_key() != tasks[i - 1].levels_key()) levels.clear();
    task.search.pyramid().build(image, levels);
    std::vector<Candidate> candidates = task.search.run(image, levels, options.threshold);
    for (Candidate& candidate : candidates) candidate.index = task.index;
    if (state.shapes[task.index].area() > kLargeArea) {
      candidates = suppress(std::move(candidates), state.shapes,
                            std::max(kSameObject, options.overlap), kScoredRivals);
    }
    keep_if(candidates, [&](Candidate& c) {
      const auto score = [&](const Pose& pose) {
        return task.scorer.score(image, whole, state.shapes[task.index], pose);
      };
      c.score = score(c.pose);
      // The fallback must win by more than noise could make it.
      const double other = c.fallback ? score(*c.fallback) : 0;
      if (c.fallback && other > c.score + 0.15 * (1 - c.score) + 1e-3)
        c = {*c.fallback, other, c.index};
      return c.score >= std::min(options.threshold, kPerfect);
    });
    found.insert(found.end(), candidates.begin(), candidates.end());
  }
  std::vector<Match> matches;
  for (const Candidate& candidate : suppress(std::move(found), state.shapes, options.overlap)) {
    matches.push_back(state.describe(candidate));
  }
  return matches;
}

}  // namespace sparselets
