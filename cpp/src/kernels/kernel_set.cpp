// Compiled once per instruction set, with SPARSELETS_SET as its name.
#include "convolve.hpp"
#include "image.hpp"
#include "mix.hpp"
#include "planes.hpp"
#include "spot.hpp"

#define QUOTED(name) #name
#define NAME_OF(name) QUOTED(name)

namespace sparselets::detail::sets {

// clang-format off
template <class T>
static constexpr PlaneKernels<T> kPlaneKernels = {
    kStrip<T>, convert<T>, mix<T>, mix_max<T>, range<T>, split_phases<T>, best_tap<T>, add_rows<T>};

extern const Kernels SPARSELETS_SET;
const Kernels SPARSELETS_SET = {
    NAME_OF(SPARSELETS_SET), L,
    blend_bytes, blend_floats, blend_pixels, split_colours, gradients, vote, gather_cells, normalise,
    {forward<float>, multiply<float>},
#if defined(__AVX2__)
    {forward<Short>, multiply<Short>},
#else
    {},
#endif
    inverse, direct,
    dots, quantise, best_in_disc,
    find_above, kPlaneKernels<float>, kPlaneKernels<Short>};
// clang-format on

}  // namespace sparselets::detail::sets
