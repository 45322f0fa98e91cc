"""From labelled pictures to a layout, parts, an SVM and its calibration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._typing import Array, ImageLike
from ..banks import Bank
from ..images import spread
from ..learn.samples import Samples
from .calibration import Calibration, cross_calibrate
from .describer import CHANNELS, PART_CELLS, Describer
from .mining import Background, mine_parts
from .svm import LinearHead, fit_svm

_PARTS_PER_CLASS = 144
_PILOT_IMAGES, _PILOT_PARTS = 40, 8  # per class
# A quarter of the parts gives nearly the temperature that all of them do.
_CALIBRATION_SHARE, _CALIBRATION_PARTS = 4, 144


def default_part_count(n_images: int, n_classes: int) -> int:
    return min(_PARTS_PER_CLASS * n_classes, max(2 * n_images, 32 * n_classes))


@dataclass(frozen=True)
class Trainer:
    images: Sequence[ImageLike]
    labels: Array
    """Indices of classes."""
    n_classes: int
    own_bank: Bank | None
    """The user's detectors, which take the place of mined ones."""
    c: float
    seed: int

    def train(self, describer: Describer, n_parts: int) -> tuple[Bank, LinearHead, Calibration]:
        if self.own_bank is not None:
            bank = self.own_bank
            descriptors = describer.describe_all(bank, self.images)
            calibration = cross_calibrate(
                lambda _: descriptors, self.labels, self.n_classes, self.c, self.seed
            )
        else:
            background = self.background(describer, self.images)
            calibration = self.calibrate(describer, n_parts, background)
            bank = self._mine(describer, np.arange(len(self.images)), n_parts, background)
            descriptors = describer.describe_all(bank, self.images)
        return bank, fit_svm(descriptors, self.labels, self.n_classes, self.c), calibration

    def background(self, describer: Describer, images: Sequence[ImageLike]) -> Background:
        shape = (PART_CELLS, PART_CELLS, CHANNELS)
        return Background(Samples(spread(images, 500), describer.maps), shape, self.seed)

    def calibrate(self, describer: Describer, n_parts: int, background: Background) -> Calibration:
        """Each fold mines anew: a part answers far more strongly to the pictures it came from."""
        count = max(n_parts // _CALIBRATION_SHARE, min(n_parts, _CALIBRATION_PARTS))

        def describe(training: Array) -> Array:
            bank = self._mine(describer, training, count, background)
            return describer.describe_all(bank, self.images)

        return cross_calibrate(describe, self.labels, self.n_classes, self.c, self.seed)

    def pilot_loss(self, describer: Describer) -> float:
        """Hinge loss of a small classifier on pictures that it did not learn from."""
        rng = np.random.default_rng(self.seed)
        members = [
            rng.permutation(np.flatnonzero(self.labels == label))[:_PILOT_IMAGES]
            for label in range(self.n_classes)
        ]
        training, held = (np.concatenate([m[half::2] for m in members]) for half in (0, 1))
        pictures = [self.images[i] for i in training]
        bank = self.own_bank
        if bank is None:
            count = max(_PILOT_PARTS * self.n_classes, 64)
            bank = self._mine(describer, training, count, self.background(describer, pictures))
        descriptors = describer.describe_all(bank, pictures)
        head = fit_svm(descriptors, self.labels[training], self.n_classes, self.c)
        scores = head.scores(describer.describe_all(bank, [self.images[i] for i in held]))
        own = np.arange(self.n_classes) == self.labels[held, None]
        return float((1 - scores[own] + np.where(own, -np.inf, scores).max(axis=1)).clip(0).mean())

    def _mine(self, describer: Describer, rows: Array, count: int, background: Background) -> Bank:
        samples = Samples([self.images[i] for i in rows], describer.maps)
        _, labels = np.unique(self.labels[rows], return_inverse=True)
        return mine_parts(samples, labels, count, background, self.seed)
