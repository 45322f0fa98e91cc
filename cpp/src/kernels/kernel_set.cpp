// Compiled once per instruction set, with SPARSELETS_SET as its name.
#include "image.hpp"
#include "matching.hpp"
#include "mix.hpp"
#include "planes.hpp"

#define QUOTED(name) #name
#define NAME_OF(name) QUOTED(name)

namespace sparselets::detail::sets {

extern const Kernels SPARSELETS_SET;
const Kernels SPARSELETS_SET = {
    kImageKernels,    bank::kBankKernels,      detection::kDetectionKernels,
    kMatchingKernels, NAME_OF(SPARSELETS_SET), L};

}  // namespace sparselets::detail::sets
