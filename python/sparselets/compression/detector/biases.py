"""Biases under which a detector's sparselets give its best detections their former scores."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._typing import Array, ImageLike
from ...banks import SparseletBank
from ...detection.detector import Detector
from ...detection.filters import DetectorBank
from ...images import map_images
from ...progress import track
from .patches import PlacedPatches, all_filters, placed_patches, scoring_with

_PER_CLASS = 5  # detections taken from one image
_IMAGES = 120
_PRIOR_COUNT = 10.0


class _Totals(NamedTuple):
    """By filter: the sum of the patches that a detector placed it on, and their number."""

    patches: Array
    counts: Array


class BiasShifter:
    """An approximation under-scores the original's detections and over-scores its own.

    The mean error over both sets is the shift that makes their scores alike.
    """

    def __init__(
        self, original: Detector, group: DetectorBank, images: Sequence[ImageLike]
    ) -> None:
        self.original, self.group, self.images = original, group, images[:_IMAGES]

    def __call__(self, bank: SparseletBank) -> SparseletBank:
        exact = self.group.bank
        difference = (exact.weights - bank.weights).reshape(len(bank), -1)
        own = self._totals(scoring_with(self.original, self.group, bank))
        errors = [
            (np.einsum("ij,ij->i", patches, difference) + counts * (exact.bias - bank.bias))
            / (counts + _PRIOR_COUNT)
            for patches, counts in (self._original_totals, own)
        ]
        return SparseletBank(bank.dictionary, bank.activations, bank.bias + np.mean(errors, axis=0))

    @cached_property
    def _original_totals(self) -> _Totals:
        return self._totals(self.original)

    def _totals(self, detector: Detector) -> _Totals:
        filters, count = all_filters(self.original), len(self.group.bank)

        def place(image: ImageLike) -> PlacedPatches:
            found = detector.search(
                image, detector.low_thresholds, limit=_PER_CLASS, with_features=True
            )
            return placed_patches(filters, self.group, found)

        sums, counts = np.zeros((count, np.prod(self.group.bank.shape[1:]))), np.zeros(count)
        for placed in track(map_images(place, self.images), "Detecting", len(self.images)):
            owners = sparse.eye_array(count, format="csr")[placed.filter].T
            sums += owners @ placed.patches
            counts += owners.sum(axis=1)
        return _Totals(sums, counts)
