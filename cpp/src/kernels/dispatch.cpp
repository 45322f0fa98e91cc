// Chooses the kernel set.
#include <atomic>
#include <cstdlib>
#include <stdexcept>

#include "kernels/kernels.hpp"
#include "sparselets/runtime.hpp"

#ifdef SPARSELETS_X86
#include <cpuid.h>
#endif

namespace sparselets {
namespace detail {
namespace sets {
extern const Kernels scalar, avx2, avx512, neon;
}

namespace {

std::vector<const Kernels*> supported() {
  std::vector<const Kernels*> found = {&sets::scalar};
#if defined(SPARSELETS_X86)
  const auto all = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned a, b, c, d, saved_state;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return found;
  __asm__("xgetbv" : "=a"(saved_state), "=d"(d) : "c"(0));
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return found;
  if (all(saved_state, 0x06) && all(b, bit_AVX2)) found.push_back(&sets::avx2);
  if (all(saved_state, 0xe6) && all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL)) {
    static const Kernels without_vnni = [] {
      Kernels set = sets::avx512;
      set.short_spectra = {};
      return set;
    }();
    found.push_back(all(c, bit_AVX512VNNI) ? &sets::avx512 : &without_vnni);
  }
#elif defined(SPARSELETS_ARM)
  found.push_back(&sets::neon);
#endif
  return found;
}

const Kernels* named(const std::string& name) {
  std::string names;
  for (const Kernels* set : supported()) {
    if (name == set->name) return set;
    names += std::string(names.empty() ? "" : ", ") + set->name;
  }
  throw std::invalid_argument("SPARSELETS_SIMD: this processor has no kernel set '" + name +
                              "'; it has " + names);
}

std::atomic<const Kernels*> current{nullptr};

}  // namespace

const Kernels& kernels() {
  if (!current) {
    const char* name = std::getenv("SPARSELETS_SIMD");
    current = name && *name ? named(name) : supported().back();
  }
  return *current;
}

}  // namespace detail

std::vector<std::string> kernel_sets() {
  std::vector<std::string> names;
  for (const detail::Kernels* set : detail::supported()) names.emplace_back(set->name);
  return names;
}

std::string kernel_set() { return detail::kernels().name; }

void use_kernel_set(const std::string& name) { detail::current = detail::named(name); }

}  // namespace sparselets
