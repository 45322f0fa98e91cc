// The feature kind "onnx": a saved graph from pixels to maps, which ONNX Runtime runs.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <climits>

#include "sparselets/feature_kind.hpp"
#include "support/check.hpp"
#include "support/table.hpp"

namespace sparselets {
namespace {

using namespace detail;

constexpr const char* kInput = "pixels";

// Returns work(), with ONNX Runtime's errors as the library's own.
template <class Work>
auto explaining(const char* problem, Work work) {
  try {
    return work();
  } catch (const Ort::Exception& error) {
    const std::string cause = error.what();
    throw std::invalid_argument(problem + cause.substr(0, cause.find('\n')));
  }
}

FeatureSpec read_spec(const Arrays& arrays) {
  const auto whole = [&](const char* name) { return Table<std::int32_t>(arrays, name, {})[0]; };
  FeatureSpec spec;
  spec.channels = whole("channels");
  spec.stride = whole("stride");
  spec.origin = Table<double>(arrays, "origin", {})[0];
  spec.window = whole("window");
  spec.context = whole("context");
  spec.alignment = whole("alignment");
  spec.octaves = whole("octaves");
  return spec;
}

// It runs on the calling thread alone, so that results and thread limits are the caller's.
Ort::Session open_session(const Ort::Env& environment, const Arrays& arrays) {
  const auto graph = arrays.find("graph");
  require(graph != arrays.end() && graph->second.type == "|u1" && graph->second.shape.size() == 1,
          "the model's network has no graph of bytes");
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).SetInterOpNumThreads(1);
  options.DisableMemPattern();  // it would keep a plan for every size of picture
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);  // errors are thrown as well
  Ort::Session session(environment, graph->second.data.get(), graph->second.shape[0], options);
  require(session.GetOutputCount() > 0, "the model's network has no output");
  return session;
}

Ort::Value as_tensor(const ImageView& pixels) {
  const std::int64_t shape[] = {pixels.rows, pixels.cols, 3}, row = shape[1] * shape[2];
  Ort::Value tensor =
      Ort::Value::CreateTensor<std::uint8_t>(Ort::AllocatorWithDefaultOptions(), shape, 3);
  std::uint8_t* out = tensor.GetTensorMutableData<std::uint8_t>();
  for (int y = 0; y < pixels.rows; ++y) {
    std::copy_n(pixels.data + y * pixels.row_stride, row, out + y * row);
  }
  return tensor;
}

FeatureView as_map(const Ort::Value& value) {
  const auto info = value.GetTensorTypeAndShapeInfo();
  const std::vector<std::int64_t> shape = info.GetShape();
  require(info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT && shape.size() == 3 &&
              *std::max_element(shape.begin(), shape.end()) <= INT_MAX,
          "the network's output is not a float32 map of (rows, cols, channels)");
  return {value.GetTensorData<float>(), int(shape[0]), int(shape[1]), int(shape[2]),
          std::ptrdiff_t(shape[1] * shape[2])};
}

class OnnxFeatures final : public FeatureKind {
 public:
  explicit OnnxFeatures(const Arrays& arrays)
      : spec_(read_spec(arrays)), session_(open_session(environment_, arrays)) {
    for (std::size_t i = 0; i < session_.GetOutputCount(); ++i) {
      outputs_.push_back(
          session_.GetOutputNameAllocated(i, Ort::AllocatorWithDefaultOptions()).get());
    }
  }

  FeatureSpec spec() const override { return spec_; }

  FeatureMaps map(const ImageView& pixels) const override {
    return explaining("the network cannot be run: ", [&] {
      const Ort::Value input = as_tensor(pixels);
      std::vector<const char*> names;
      for (const std::string& name : outputs_) names.push_back(name.c_str());
      const auto values = std::make_shared<std::vector<Ort::Value>>(
          session_.Run({}, &kInput, &input, 1, names.data(), names.size()));
      FeatureMaps maps{{}, {}, values};
      for (const Ort::Value& value : *values) maps.levels.push_back(as_map(value));
      return maps;
    });
  }

 private:
  // A share in the process's one environment, which must outlive the session.
  Ort::Env environment_{ORT_LOGGING_LEVEL_WARNING, "sparselets"};
  FeatureSpec spec_;
  mutable Ort::Session session_;  // Run is not const, but may be called from several threads
  std::vector<std::string> outputs_;
};

bool register_onnx() {
  register_feature_kind("onnx", [](const Arrays& arrays) {
    return explaining("the model's network is damaged, or too new for this ONNX Runtime: ",
                      [&] { return std::make_shared<OnnxFeatures>(arrays); });
  });
  return true;
}

}  // namespace
}  // namespace sparselets

// The library's link options ask for this symbol, so linking it is all that a program has to do.
extern "C" const bool sparselets_onnx_registered = sparselets::register_onnx();
