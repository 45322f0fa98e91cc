// Compiled once per instruction set, with SPARSELETS_SET as its name.
#include "convolve.hpp"
#include "image.hpp"
#include "mix.hpp"
#include "planes.hpp"

#define QUOTED(name) #name
#define NAME_OF(name) QUOTED(name)

namespace sparselets::detail::sets {

extern const Kernels SPARSELETS_SET;
const Kernels SPARSELETS_SET = {NAME_OF(SPARSELETS_SET),
                                L,
                                kStrip,
                                blend_bytes,
                                blend_floats,
                                blend_pixels,
                                split_colours,
                                gradients,
                                vote,
                                gather_cells,
                                normalise,
                                forward,
                                multiply,
                                inverse,
                                direct,
                                dots,
                                mix,
                                mix_max,
                                range,
                                split_phases,
                                best_tap,
                                add_rows,
                                find_above};

}  // namespace sparselets::detail::sets
