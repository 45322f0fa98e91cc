"""The slopes of the two losses that train a head."""

import numpy as np
from scipy import special

from ..._typing import Array


def quality_focal(logits: Array, targets: Array) -> Array:
    """Li et al. 2020: cross-entropy times the squared error, so that easy cells count little."""
    errors = special.expit(logits) - targets
    probabilities = errors + targets
    entropies = np.logaddexp(0, logits) - targets * logits
    return errors * (errors**2 + 2 * entropies * probabilities * (1 - probabilities))


def generalised_iou(found: Array, wanted: Array) -> tuple[Array, Array]:
    """The overlaps of pairs of boxes, and the slopes of the loss of Rezatofighi et al. 2019.

    A box is four distances from a point inside it, to its left, top, right and bottom.
    """

    def area(distances: Array) -> tuple[Array, Array]:
        """With its slopes."""
        sides = (distances[:, :2] + distances[:, 2:]).clip(1e-3)
        return sides.prod(axis=1, keepdims=True), sides[:, [1, 0, 1, 0]]

    own, own_slopes = area(found)
    shared, shared_slopes = area(np.minimum(found, wanted))
    hull, hull_slopes = area(np.maximum(found, wanted))
    shared_slopes, hull_slopes = shared_slopes * (found < wanted), hull_slopes * (found >= wanted)
    union, union_slopes = own + area(wanted)[0] - shared, own_slopes - shared_slopes
    overlaps = shared / union
    slopes = (shared_slopes - overlaps * union_slopes) / union
    slopes += (union_slopes - union / hull * hull_slopes) / hull
    return overlaps[:, 0], -slopes
