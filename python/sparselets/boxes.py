"""Boxes are rows of x1 y1 x2 y2, half-open."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._typing import Array

_FEW_PAIRS = 20_000  # up to here, trying every pair is quicker than searching


class Pairs(NamedTuple):
    """Rows of two sets of boxes, and the intersection over union of each such pair."""

    first: Array
    second: Array
    overlaps: Array


def as_boxes(given: ArrayLike, single: bool = False) -> Array:
    """A user's boxes, checked, as floats of the shape (n, 4). `single` admits a bare box."""
    try:
        corners = np.asarray(given, float)
    except (TypeError, ValueError):
        raise ValueError("boxes are rows of four numbers, x1 y1 x2 y2") from None
    if not corners.size or (single and corners.shape == (4,)):
        corners = corners.reshape(-1, 4)
    if corners.ndim != 2 or corners.shape[1] != 4:
        raise ValueError(f"boxes are rows of x1 y1 x2 y2, got the shape {corners.shape}")
    if not np.isfinite(corners).all():
        raise ValueError("a box holds NaN or infinity")
    inverted = corners[:, 2:] < corners[:, :2]
    if inverted.any():
        raise ValueError(
            f"the box {show_box(corners[inverted.argmax() // 2])} ends before it starts; "
            "boxes are x1 y1 x2 y2, not x y width height"
        )
    return corners


def as_column(values: Array, what: str, count: int) -> Array:
    """A value for each of `count` boxes. A single one stands for all."""
    if values.shape not in ((), (count,)):
        raise ValueError(f"{count} boxes need {count} {what}, got the shape {values.shape}")
    return values if values.ndim else values.repeat(count)


def show_box(box: Iterable[float]) -> str:
    return f"({', '.join(f'{value:g}' for value in box)})"


def areas(boxes: Array) -> Array:
    return _sides(boxes).prod(axis=-1)


def overlaps(first: Array, second: Array) -> Array:
    """Intersection over union of every pair."""
    return _overlaps(first[:, None], second)


def coverage(first: Array, second: Array) -> Array:
    """For every pair, the share of the first box that lies in the second."""
    return _ratio(_intersections(first[:, None], second), areas(first)[:, None])


def overlapping(first: Array, second: Array, least: float) -> Pairs:
    """The pairs that overlap by `least` or more, which must be above 0, in no particular order.

    Time and memory grow with the boxes and their neighbours, not with all possible pairs.
    """
    if len(first) * len(second) <= _FEW_PAIRS:
        rows, cols = np.indices((len(first), len(second))).reshape(2, -1)
    else:
        rows, cols = _neighbours(first, second, least)
    shares = _overlaps(first[rows], second[cols])
    kept = shares >= least
    return Pairs(rows[kept], cols[kept], shares[kept])


def _neighbours(first: Array, second: Array, least: float) -> tuple[Array, Array]:
    """Pairs that are alike enough in size, and near enough for that size, to overlap by `least`."""
    from scipy.spatial import KDTree

    # Each box's width and height, rounded up to powers of two.
    rounded = np.ldexp(1.0, np.frexp(_sides(first))[1])
    bounds, groups = np.unique(rounded, axis=0, return_inverse=True)
    sides = _sides(second)
    firsts, seconds = [], []
    for group, bound in enumerate(bounds):
        rows = np.flatnonzero(groups.ravel() == group)
        cols = np.flatnonzero(((sides >= bound * least / 2) & (sides <= bound / least)).all(axis=1))
        reach = bound * max(1 / least - 1, 1) / 2
        ours, theirs = (KDTree(_centres(boxes) / reach) for boxes in (first[rows], second[cols]))
        near = ours.sparse_distance_matrix(theirs, 1, p=np.inf, output_type="ndarray")
        firsts.append(rows[near["i"]])
        seconds.append(cols[near["j"]])
    return np.concatenate(firsts), np.concatenate(seconds)


def _sides(boxes: Array) -> Array:
    return boxes[..., 2:] - boxes[..., :2]


def _centres(boxes: Array) -> Array:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def _overlaps(a: Array, b: Array) -> Array:
    shared = _intersections(a, b)
    return _ratio(shared, areas(a) + areas(b) - shared)


def _intersections(a: Array, b: Array) -> Array:
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return sides.clip(0).prod(axis=-1)


def _ratio(shared: Array, whole: Array) -> Array:
    return shared / np.where(whole > 0, whole, 1)
