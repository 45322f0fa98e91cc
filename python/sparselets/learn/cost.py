"""A fixed model of the work per position, so that automatic choices repeat on every machine.

The unit is one multiply-add of a vectorised dense product.
"""

import math
from collections.abc import Sequence

# Side, frequencies, cost of one transform, and the tiles' overhang: as the core chooses them.
_TILES = ((16, 130, 5500, 1.3), (32, 514, 28000, 2.0))
_FLOAT_ACTIVATION = 2.0
_SHORT_ACTIVATION = 1.1
_OUTPUT = 10.0  # storing or pooling a mixed response
_LANES = 16
DEFORMATION = 35.0
SHORT_DEFORMATION = 20.0
SPOT_RESPONSE = 6.0
"""Per weight, for a single response computed to rescore."""


def exact(count: int, shape: Sequence[int]) -> float:
    rows, cols, channels = shape
    lanes = math.ceil(count / _LANES) * _LANES
    costs = [lanes * rows * cols * channels * 1.0]
    for side, frequencies, transform, waste in _TILES:
        if max(rows, cols) <= side:
            tile = lanes * (3 * frequencies * channels + transform) + channels * transform
            costs.append(tile * waste / ((side - rows + 1) * (side - cols + 1)))
    return min(costs)


def sparse(count: int, shape: Sequence[int], n_atoms: int, nonzeros: int, short: bool) -> float:
    """`short` is the 16-bit product of detectors and classifiers."""
    activation = _SHORT_ACTIVATION if short else _FLOAT_ACTIVATION
    return exact(n_atoms, shape) + _OUTPUT * n_atoms + count * (nonzeros * activation + _OUTPUT)


def balanced_nonzeros(count: int, shape: Sequence[int], n_atoms: int, short: bool) -> int:
    """Midway between a product that costs as much as the atoms and a sixth of the atoms."""
    activation = _SHORT_ACTIVATION if short else _FLOAT_ACTIVATION
    even = exact(n_atoms, shape) / (count * activation)
    return min(max(round(math.sqrt(even * n_atoms / 6)), 1), n_atoms)
