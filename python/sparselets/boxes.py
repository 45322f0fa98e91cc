"""Boxes are rows of x1 y1 x2 y2."""

import numpy as np

from ._typing import Array


def overlaps(first: Array, second: Array) -> Array:
    """Intersection over union of every pair of half-open boxes."""
    a, b = first[:, None], second[None]
    sides = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    shared = sides.prod(axis=2)
    areas = [(box[..., 2:] - box[..., :2]).prod(axis=2) for box in (a, b)]
    return shared / (areas[0] + areas[1] - shared)
