"""A class's suppression and box voting, for boxes that were scored outside a detector."""

import numpy as np

from .. import _core
from .._typing import Array
from .grammar import Suppression, Voting

_NO_VOTING = Voting()


def suppress(
    boxes: Array,
    scores: Array,
    suppression: Suppression,
    voting: Voting = _NO_VOTING,
    threshold: float = -np.inf,
) -> tuple[Array, Array]:
    """The rows of one class's survivors above the threshold, best first, and their voted boxes."""
    order = np.argsort(-scores, kind="stable")
    rows, voted = _core.voted(boxes[order], scores[order], suppression, voting, threshold)
    return order[rows], voted
