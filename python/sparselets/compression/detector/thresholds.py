"""Thresholds for a detector whose scores only approximate the original's."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from ..._typing import Array, ImageLike
from ...detection.detector import Detector
from ...detection.grammar import Calibration
from ...detection.results import Derivations
from ...images import map_images
from ...progress import track

_IMAGES, _PILOT_IMAGES = 60, 4
_LEAST = 10  # detections to read a shift from
_MOST = 200  # of a class in one image
# Suppression bounds the count, so the weakest detections say little of where a threshold lies.
_TELLING, _PILOT_SHARE = 0.5, 0.7  # shares of the original's detections
_DESCENTS = 14
_LEAST_STEP, _GROWTH = 0.01, 1.25


class ThresholdMatcher:
    """Under the original's thresholds, rough sparselets find next to nothing."""

    def __init__(self, original: Detector, images: Sequence[ImageLike]) -> None:
        self.original, self.images = original, images[:_IMAGES]

    def match(self, rough: Detector) -> Detector:
        """With thresholds at which each class has about as many detections as the original's."""
        scores = self._scores(self._search(rough, self._piloted(rough), self.images))
        matched = []
        for own, grammar, wanted, found in zip(
            self.original.grammars, rough.grammars, self._wanted, scores, strict=True
        ):
            grammar.threshold = _matching(own.threshold, wanted, found)
            grammar.recall_threshold = _matching(own.recall_threshold, wanted, found)
            grammar.low_threshold = _matching(own.low_threshold, wanted, found)
            slope, offset = own.calibration
            if slope:
                shift = grammar.threshold - own.threshold
                grammar.calibration = Calibration(slope, offset - slope * shift)
            matched.append(grammar)
        return Detector(matched)

    @cached_property
    def _lowest(self) -> Array:
        original = self.original
        return np.min([original.thresholds, original.recall_thresholds, original.low_thresholds], 0)

    @cached_property
    def _originals(self) -> list[Derivations]:
        return self._search(self.original, self._lowest, self.images)

    @cached_property
    def _wanted(self) -> list[Array]:
        return self._scores(self._originals)

    def _piloted(self, rough: Detector) -> Array:
        """Thresholds that give enough. They descend by steps, since far too low is very slow."""
        images = self.images[:_PILOT_IMAGES]
        own = self._scores(self._originals[:_PILOT_IMAGES])
        counts = np.ceil([_PILOT_SHARE * len(scores) for scores in own]).astype(int)
        steps = np.array([max(s.std() / 4, _LEAST_STEP) if len(s) else 0 for s in self._wanted])
        tried, enough, short = self._lowest, self._lowest.copy(), counts > 0
        for descent in range(_DESCENTS):
            if not short.any():
                break
            found = self._scores(self._search(rough, np.where(short, tried, np.inf), images))
            for i in np.flatnonzero(short):
                enough[i] = found[i][: counts[i]][-1] - steps[i] if len(found[i]) else tried[i]
                short[i] = len(found[i]) < counts[i]
            tried = tried - steps * _GROWTH**descent
        return enough

    @staticmethod
    def _search(
        detector: Detector, thresholds: Array, images: Sequence[ImageLike]
    ) -> list[Derivations]:
        search = partial(detector.search, threshold=thresholds, limit=_MOST)
        return list(track(map_images(search, images), "Setting thresholds", len(images)))

    def _scores(self, results: Sequence[Derivations]) -> list[Array]:
        """Each class's, from the best down."""
        classes = np.concatenate([found.classes for found in results])
        scores = np.concatenate([found.scores for found in results])
        return [-np.sort(-scores[classes == i]) for i in range(len(self.original.classes))]


def _matching(threshold: float, wanted: Array, found: Array) -> float:
    """The threshold, shifted as the score of the last detection above it is."""
    count = min(int(np.count_nonzero(wanted > threshold)), int(_TELLING * len(wanted)))
    count = min(max(count, _LEAST), len(wanted), len(found))
    return threshold + float(found[count - 1] - wanted[count - 1]) if count else threshold
