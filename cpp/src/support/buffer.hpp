#pragma once

#include <cstddef>
#include <memory>

#include "kernels/kernels.hpp"

namespace sparselets::detail {

// Zeroed memory on a cache line, with room for kSlack floats either side.
std::shared_ptr<void> allocate(std::size_t bytes);

// Memory for kernels. Scratch buffers are thread_local: reuse spares the page faults.
template <class T = float>
class Buffer {
 public:
  // Contents are lost when the buffer has to grow.
  T* reserve(std::size_t count) {
    if (!memory_ || count > capacity_) {
      memory_.reset();
      memory_ = allocate(count * sizeof(T));
      capacity_ = count;
    }
    return data();
  }

  T* data() const { return static_cast<T*>(memory_.get()); }
  const std::shared_ptr<void>& memory() const { return memory_; }

 private:
  std::shared_ptr<void> memory_;
  std::size_t capacity_ = 0;
};

}  // namespace sparselets::detail
