#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "sparselets/arrays.hpp"
#include "support/check.hpp"

namespace sparselets::detail {

inline const Array& array_of(const Arrays& arrays, const std::string& name) {
  require(arrays.count(name), "the model has no array '", name, "'");
  return arrays.at(name);
}

// One of a model's arrays, checked for type and shape. A size of -1 admits any.
template <class T>
class Table {
 public:
  Table(const Arrays& arrays, const std::string& name, const std::vector<std::int64_t>& shape)
      : array_(&array_of(arrays, name)) {
    const std::string type = (std::is_integral_v<T> ? "<i" : "<f") + std::to_string(sizeof(T));
    bool fits = array_->type == type && array_->shape.size() == shape.size();
    for (std::size_t i = 0; fits && i < shape.size(); ++i) {
      fits = (shape[i] < 0 || shape[i] == array_->shape[i]) &&
             array_->shape[i] <= std::numeric_limits<int>::max();
    }
    require(fits, "the model's array '", name, "' has the wrong type or shape");
    for (std::size_t i = 1; i < shape.size(); ++i) row_ *= array_->shape[i];
    if constexpr (std::is_floating_point_v<T>) {
      require_finite(data(), shape.empty() ? 1 : size() * row_, "the model's '" + name + "'");
    }
  }

  int size(int axis = 0) const { return int(array_->shape[axis]); }
  const T* data() const { return static_cast<const T*>(array_->data.get()); }
  const T* row(int i) const { return data() + i * row_; }
  T operator[](int i) const { return data()[i]; }

 private:
  const Array* array_;
  std::ptrdiff_t row_ = 1;
};

// Returns make(the arrays of a saved model).
template <class Make>
auto load_model(const std::string& path, Make make) {
  const Arrays arrays = read_model(path);
  return naming(path, [&] { return make(arrays); });
}

}  // namespace sparselets::detail
