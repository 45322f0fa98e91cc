"""Which images each round of mining searches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...detection.annotation import Annotation

LEAST_IMAGES = 20
"""In a round."""

_HARD_SHARE, _LEAST_HARD = 0.4, 60  # of the images that the roots were mined on


class Round(NamedTuple):
    """It mines a share of the images, within limits on their number."""

    share: float
    most: int
    refit_once: bool = False


class MiningOrder:
    """Each round goes on through the images where the last one stopped."""

    def __init__(self, truths: Sequence[Annotation], rng: np.random.Generator) -> None:
        self._truths, self._order, self._mined = truths, rng.permutation(len(truths)), 0
        self.easy: set[int] = set()
        """The images that are no longer searched."""

    def take(self, plan: Round) -> list[int]:
        wanted = np.clip(round(plan.share * len(self._order)), LEAST_IMAGES, plan.most)
        count = min(int(wanted), len(self._order))
        self._mined += count
        return self._order.take(range(self._mined - count, self._mined), mode="wrap").tolist()

    def drop_easy(self, losses: Array) -> None:
        """Most images hold nothing like the class. The others now come hardest first."""
        seen, unseen = np.split(self._order, [self._mined])
        ranked = seen[np.argsort(-losses[seen], kind="stable")].tolist()
        hard = max(round(_HARD_SHARE * len(seen)), _LEAST_HARD)
        self.easy = {i for i in ranked[hard:] if not len(self._truths[i])}
        self._order = np.array([i for i in (*ranked, *unseen) if i not in self.easy])
        self._mined = 0
