#include "sparselets/detector.hpp"

#include "detection/detect.hpp"
#include "detection/model/read.hpp"
#include "support/table.hpp"

namespace sparselets {

using namespace detail;

Detector::Detector(const Arrays& arrays)
    : plan_(std::make_shared<Plan>(make_plan(arrays, read_banks(arrays)))) {}

Detector Detector::load(const std::string& path) {
  return load_model(path, [](const Arrays& arrays) { return Detector(arrays); });
}

const std::vector<std::string>& Detector::classes() const { return plan_->grammar.names; }

const std::vector<double>& Detector::thresholds() const { return plan_->grammar.thresholds; }

const std::vector<double>& Detector::recall_thresholds() const {
  return plan_->grammar.recall_thresholds;
}

std::vector<Detection> Detector::detect(const ImageView& image, const DetectOptions& options,
                                        DetectProfile* profile) const {
  DetectProfile spent;
  std::vector<Detection> found = detail::detect(*plan_, image, options, spent);
  if (profile) *profile = spent;
  return found;
}

}  // namespace sparselets
