"""Finds the classes that may be mirror images of each other, as left and right arrows are."""

from collections.abc import Sequence

import numpy as np

from ..._typing import Array
from .cache import NO_FOLD, Cache
from .head import BOX, Head, neighbours

_EXAMPLES = 400  # of each fold
_CONFUSED = 0.7  # the share of one class taken for another, plus the reverse; guessing gives 1


def mirror_twins(heads: Sequence[Head], cache: Cache, gains: Array) -> frozenset[int]:
    """Those that heads which have learnt from mirror images cannot tell apart in their folds."""
    count = len(heads[0].layers[-1].bias) - BOX
    if count == 1:
        return frozenset()
    taken_for = np.zeros((count, count))
    for fold, head in enumerate(heads):
        entries = [entry for entry in cache.entries if entry.fold in (fold, NO_FOLD)]
        for example in map(cache.read, entries[:_EXAMPLES]):
            rows = np.flatnonzero((example.classes >= 0) & (example.folds == fold))
            outputs = head.forward(example.features * gains, neighbours(example.shapes))[-1]
            np.add.at(taken_for, (example.classes[rows], outputs[rows, :-BOX].argmax(axis=1)), 1)
    shares = taken_for / taken_for.sum(axis=1, keepdims=True).clip(1)
    np.fill_diagonal(shares, 0)
    return frozenset(np.nonzero(shares + shares.T > _CONFUSED)[0].tolist())
