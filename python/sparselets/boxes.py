"""Boxes are rows of x1 y1 x2 y2, half-open."""

import numpy as np

from ._typing import Array


def areas(boxes: Array) -> Array:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def is_empty(boxes: Array) -> Array:
    return (boxes[:, 2] <= boxes[:, 0]) | (boxes[:, 3] <= boxes[:, 1])


def overlaps(first: Array, second: Array) -> Array:
    """Intersection over union of every pair."""
    shared = _intersections(first, second)
    return _ratio(shared, areas(first)[:, None] + areas(second) - shared)


def coverage(first: Array, second: Array) -> Array:
    """For every pair, the share of the first box that lies in the second."""
    return _ratio(_intersections(first, second), areas(first)[:, None])


def _intersections(first: Array, second: Array) -> Array:
    a, b = first[:, None], second[None]
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return sides.clip(0).prod(axis=2)


def _ratio(shared: Array, whole: Array) -> Array:
    return shared / np.where(whole > 0, whole, 1)
