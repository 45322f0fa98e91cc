#include "support/labels.hpp"

#include <algorithm>
#include <cstring>
#include <iomanip>
#include <limits>
#include <locale>
#include <map>
#include <sstream>

#include "support/check.hpp"

namespace sparselets::detail {
namespace {

template <class T>
T value_at(const char* item) {
  T value;
  std::memcpy(&value, item, sizeof value);
  return value;
}

template <class T>
std::string integer_text(const char* item) {
  return std::to_string(value_at<T>(item));
}

template <class T>
std::string real_text(const char* item) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::setprecision(std::numeric_limits<T>::digits10) << value_at<T>(item);
  const bool whole = text.str().find_first_not_of("-0123456789") == std::string::npos;
  return text.str() + (whole ? ".0" : "");
}

std::string truth_text(const char* item) { return *item ? "True" : "False"; }

}  // namespace

std::vector<std::string> label_texts(const Array& labels) {
  static const std::map<std::string, std::string (*)(const char*)> kWriters = {
      {"|b1", truth_text},
      {"|i1", integer_text<std::int8_t>},
      {"<i2", integer_text<std::int16_t>},
      {"<i4", integer_text<std::int32_t>},
      {"<i8", integer_text<std::int64_t>},
      {"|u1", integer_text<std::uint8_t>},
      {"<u2", integer_text<std::uint16_t>},
      {"<u4", integer_text<std::uint32_t>},
      {"<u8", integer_text<std::uint64_t>},
      {"<f4", real_text<float>},
      {"<f8", real_text<double>}};
  const bool names = labels.type.rfind("|S", 0) == 0;
  require(labels.shape.size() == 1 && (names || kWriters.count(labels.type)),
          "the model's list of names has the wrong type or shape");
  const std::size_t width = std::stoul(labels.type.substr(2));
  std::vector<std::string> texts;
  for (std::int64_t i = 0; i < labels.shape[0]; ++i) {
    const char* item = static_cast<const char*>(labels.data.get()) + i * width;
    texts.push_back(names ? std::string(item, std::find(item, item + width, '\0'))
                          : kWriters.at(labels.type)(item));
  }
  return texts;
}

}  // namespace sparselets::detail
