// Named plain arrays: what a saved model consists of.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace sparselets {

inline constexpr int kFormatVersion = 3;
inline constexpr std::int64_t kMaxModelBytes = std::int64_t{4} << 30;

struct Array {
  std::string type;  // NumPy's code, such as "<f4"
  std::vector<std::int64_t> shape;
  std::shared_ptr<const void> data;  // aligned and in C order
};

using Arrays = std::map<std::string, Array>;

// Reads an uncompressed .npz file, as arrays of the present format version.
// Throws std::invalid_argument if it is damaged or too new.
Arrays read_model(const std::string& path);

}  // namespace sparselets
