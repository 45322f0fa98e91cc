"""The store of hard negatives: windows of the background that a component scores too high."""

import numpy as np

from ..._typing import Array
from ...images import spread
from .mixture import Component

EASY = -1.1  # negatives below this are dropped
BLANK = -1  # the fold and the image of a negative from a blank picture; it is never held out


class Negatives:
    """A component's hard negatives, of which the hardest that fit in `capacity` bytes are kept."""

    def __init__(self, component: Component, capacity: int) -> None:
        self.vectors = np.empty((0, component.size), np.float32)
        self.folds, self.images = np.empty(0, int), np.empty(0, int)
        self.limit = capacity // (4 * component.size)
        self.most_waiting = self.limit // 3
        self._keys = np.empty(0, np.int64)
        self._new: dict[int, tuple[Array, int, int]] = {}
        self._probe = np.random.default_rng(0).integers(1 << 31, size=component.size)

    def add(self, vector: Array, fold: int, image: int) -> None:
        self._new[int(vector.view(np.int32) @ self._probe)] = vector, fold, image

    def scores(self, component: Component) -> Array:
        return self.vectors @ component.weights.astype(np.float32) + component.bias

    @property
    def waiting(self) -> int:
        return len(self._new)

    def settle(self, component: Component) -> None:
        """Takes in those that were added, and drops those that the component finds easy.

        New ones push out at most a third of the others. A fit that lost them all would go back to
        the mistakes that they corrected.
        """
        for key in self._keys.tolist():
            self._new.pop(key, None)
        scores = self.scores(component)
        scores[self.folds == BLANK] = np.inf
        wanted = min(max(int((scores > EASY).sum()), 200), len(scores))
        count = min(self.waiting, max(self.limit - wanted, self.most_waiting))
        kept = np.sort(np.argsort(-scores, kind="stable")[: min(wanted, self.limit - count)])
        keys = spread(list(self._new), count)
        vectors, folds, images = ([self._new[key][i] for key in keys] for i in range(3))
        self.vectors = np.vstack([self.vectors[kept], *vectors])
        self.folds = np.append(self.folds[kept], np.array(folds, int))
        self.images = np.append(self.images[kept], np.array(images, int))
        self._keys = np.append(self._keys[kept], np.array(keys, np.int64))
        self._new.clear()
