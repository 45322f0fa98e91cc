"""What learning takes from a detector's own results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._typing import Array, ImageLike
from ..banks import Bank, SparseletBank
from ..boxes import overlaps
from ..detection.detector import Detector
from ..detection.evaluation import Annotation
from ..detection.filters import DetectorBank
from ..detection.merge import base_class
from ..detection.results import Derivations
from ..images import as_image
from ..learn.problem import Examples
from ..learn.samples import Samples
from .patches import PlacedPatches, placed_patches

_PER_CLASS = 5  # detections taken from one image
_CALIBRATION_IMAGES = 120
_PRIOR_COUNT = 10.0

# An image's number, the bank that was run, its detections and their patches.
_Observation = tuple[int, Bank, Derivations, PlacedPatches]


class Observer:
    """Runs the original and an approximation of one bank over images, and collects its patches."""

    def __init__(
        self,
        original: Detector,
        held: DetectorBank,
        images: Sequence[ImageLike],
        truths: Sequence[Annotation] | None,
    ) -> None:
        self.original, self.held, self.images, self.truths = original, held, images, truths
        self.bank = held.bank
        self._filters = [item for grammar in original.grammars for item in grammar.filters]

    def examples(self, approximation: SparseletBank, numbers: range) -> Iterator[Examples]:
        """Objects and hard negatives; without annotations, the original's verdicts."""
        names = np.array([base_class(name) for name in self.original.classes])
        for number, bank, found, parts in self._observe(approximation, numbers):
            offsets = found.scores - _sums(bank, parts, len(found))
            if self.truths is None:
                offsets -= self.original.recall_thresholds[found.classes]
                original = offsets + _sums(self.bank, parts, len(found))
                signs, margins = np.sign(original), np.minimum(np.abs(original), 1)
            else:
                signs = _verdicts(found.boxes, names[found.classes], self.truths[number])
                margins = np.ones(len(found))
            yield Examples(*parts, offsets, signs.astype(np.float32), margins * np.abs(signs))

    def recalibrate(self, bank: SparseletBank) -> SparseletBank:
        """Biases under which the best detections score as they did.

        An approximation under-scores the original's detections and over-scores its own. The mean
        error over both sets is the shift that makes their scores alike.
        """
        sums, counts = np.zeros((2, 2, len(bank)))
        difference = (self.bank.weights - bank.weights).reshape(len(bank), -1)
        for _, source, _, parts in self._observe(
            bank, range(len(self.images))[:_CALIBRATION_IMAGES]
        ):
            errors = np.einsum("ij,ij->i", parts.patches, difference[parts.filter])
            errors += (self.bank.bias - bank.bias)[parts.filter]
            sums[int(source is bank)] += np.bincount(parts.filter, errors, len(bank))
            counts[int(source is bank)] += np.bincount(parts.filter, minlength=len(bank))
        shift = (sums / (counts + _PRIOR_COUNT)).mean(axis=0)
        return SparseletBank(bank.dictionary, bank.activations, bank.bias + shift)

    def _observe(self, approximation: SparseletBank, numbers: range) -> Iterator[_Observation]:
        rough = self.original.with_banks({self.held: replace(self.held, bank=approximation)})

        def look(i: int, pixels: Sequence[Array]) -> list[_Observation]:
            pairs = (
                (self.bank, _best(self.original, pixels[0])),
                (approximation, _best(rough, pixels[0])),
            )
            return [
                (numbers[i], bank, found, placed_patches(self._filters, self.held, found))
                for bank, found in pairs
                if len(found)
            ]

        samples = Samples([self.images[n] for n in numbers], lambda image: [as_image(image)])
        for results in samples.each(look, "Detecting"):
            yield from results


def _best(detector: Detector, image: Array) -> Derivations:
    return detector.search(image, detector.low_thresholds, limit=_PER_CLASS, with_features=True)


def _sums(bank: Bank, parts: PlacedPatches, count: int) -> Array:
    """Each detection's summed part responses."""
    filters, rows = np.unique(parts.filter, return_inverse=True)
    if isinstance(bank, SparseletBank):
        weights = bank.activations[filters] @ bank.dictionary.reshape(bank.n_atoms, -1)
    else:
        weights = bank.weights[filters].reshape(-1, parts.patches.shape[1])
    responses = np.einsum("ij,ij->i", parts.patches, weights[rows]) + bank.bias[parts.filter]
    return np.bincount(parts.detection, responses, count)


def _verdicts(boxes: Array, names: Array, truth: Annotation) -> Array:
    """+1 on an object, -1 well away from all, 0 between."""
    same = names[:, None] == truth.labels
    nearest = (overlaps(boxes, truth.boxes) * same).max(axis=1, initial=0)
    return np.select([nearest >= 0.5, nearest < 0.3], [1.0, -1.0], 0.0)
