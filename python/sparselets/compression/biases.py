"""Biases under which a detector's sparselets give its best detections their former scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._typing import Array, ImageLike
from ..banks import SparseletBank
from ..detection.detector import Detector
from ..detection.filters import DetectorBank
from ..images import as_image, map_images
from ..progress import track
from .patches import placed_patches

_PER_CLASS = 5  # detections taken from one image
_IMAGES = 120
_PRIOR_COUNT = 10.0


def shift_biases(
    original: Detector, held: DetectorBank, bank: SparseletBank, images: Sequence[ImageLike]
) -> SparseletBank:
    """An approximation under-scores the original's detections and over-scores its own.

    The mean error over both sets is the shift that makes their scores alike.
    """
    rough = original.with_banks({held: replace(held, bank=bank)})
    filters = [item for grammar in original.grammars for item in grammar.filters]
    difference = (held.bank.weights - bank.weights).reshape(len(bank), -1)

    def errors(detector: Detector, pixels: Array) -> list[Array]:
        """By filter: their sum and their number."""
        found = detector.search(
            pixels, detector.low_thresholds, limit=_PER_CLASS, with_features=True
        )
        _, rows, patches = placed_patches(filters, held, found)
        missed = np.einsum("ij,ij->i", patches, difference[rows])
        missed += (held.bank.bias - bank.bias)[rows]
        return [np.bincount(rows, weights, len(bank)) for weights in (missed, None)]

    def look(image: ImageLike) -> Array:
        pixels = as_image(image)
        return np.stack([errors(original, pixels), errors(rough, pixels)], axis=1)

    some = images[:_IMAGES]
    sums, counts = np.sum(list(track(map_images(look, some), "Detecting", len(some))), axis=0)
    shift = (sums / (counts + _PRIOR_COUNT)).mean(axis=0)
    return SparseletBank(bank.dictionary, bank.activations, bank.bias + shift)
