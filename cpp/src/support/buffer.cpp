#include "support/buffer.hpp"

#include <cstdint>
#include <cstdlib>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "support/rect.hpp"

namespace sparselets::detail {

std::shared_ptr<void> allocate(std::size_t bytes) {
  constexpr std::uintptr_t kMargin = kSlack * sizeof(float), kLine = 64;
  const std::shared_ptr<void> block(std::calloc(bytes + 2 * kMargin + kLine, 1), std::free);
  if (!block) throw std::bad_alloc();
  const auto start = round_up(reinterpret_cast<std::uintptr_t>(block.get()) + kMargin, kLine);
#ifdef __linux__
  // Kernels stride across many planes at once, which small pages make slow.
  constexpr std::uintptr_t kPage = 4096;
  if (bytes >= (std::size_t{2} << 20)) {
    madvise(reinterpret_cast<void*>(round_up(start, kPage)), bytes - kPage, MADV_HUGEPAGE);
  }
#endif
  return {block, reinterpret_cast<void*>(start)};
}

}  // namespace sparselets::detail
