"""What learning takes from a detector's own results."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._typing import Array, ImageLike
from ..banks import Bank, SparseletBank
from ..boxes import overlaps
from ..detection.detector import Detections, Detector, Stage
from ..detection.evaluation import Annotation
from ..detection.merge import base_class
from ..images import as_image
from ..learn.problem import Examples
from ..learn.samples import Samples
from .patches import PartPatches, placed_patches

_PER_CLASS = 5  # detections taken from one image
_CALIBRATION_IMAGES = 120
_PRIOR_COUNT = 10.0


class Observer:
    """Runs the original and an approximation of one stage over images, and collects their parts."""

    def __init__(
        self,
        original: Detector,
        stage: int,
        images: Sequence[ImageLike],
        truths: Sequence[Annotation] | None,
    ) -> None:
        self.original, self.stage, self.images, self.truths = original, stage, images, truths
        self.bank = original.stages[stage].bank
        self._exact: dict[int, Detections] = {}

    def examples(self, approximation: SparseletBank, numbers: range) -> Iterator[Examples]:
        """Objects and hard negatives; without annotations, the original's verdicts."""
        thresholds = dict(zip(self.original.classes, self.original.thresholds, strict=True))
        for number, bank, found, parts in self._observe(approximation, numbers):
            offsets = found.scores - _sums(bank, parts, len(found))
            if self.truths is None:
                offsets -= [thresholds[name] for name in found.labels]
                original = offsets + _sums(self.bank, parts, len(found))
                signs, margins = np.sign(original), np.minimum(np.abs(original), 1)
            else:
                signs, margins = _verdicts(found, self.truths[number]), np.ones(len(found))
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

    def _observe(
        self, approximation: SparseletBank, numbers: range
    ) -> Iterator[tuple[int, Bank, Detections, PartPatches]]:
        stages = list(self.original.stages)
        stages[self.stage] = Stage(approximation)
        rough = Detector(self.original.tables, stages)

        def look(
            i: int, pixels: Sequence[Array]
        ) -> list[tuple[int, Bank, Detections, PartPatches]]:
            number = numbers[i]
            if number not in self._exact:
                self._exact[number] = _best(self.original, pixels[0])
            pairs = ((self.bank, self._exact[number]), (approximation, _best(rough, pixels[0])))
            return [
                (number, bank, found, placed_patches(rough, self.stage, pixels[0], found))
                for bank, found in pairs
                if len(found)
            ]

        samples = Samples([self.images[n] for n in numbers], lambda image: [as_image(image)])
        for results in samples.each(look, "Detecting"):
            yield from results


def _best(detector: Detector, image: Array) -> Detections:
    found = detector.detect(image, detector.low_thresholds)
    rows = [np.flatnonzero(found.labels == name)[:_PER_CLASS] for name in detector.classes]
    return found[np.sort(np.concatenate(rows))]


def _sums(bank: Bank, parts: PartPatches, count: int) -> Array:
    """Each detection's summed part responses."""
    filters, rows = np.unique(parts.filter, return_inverse=True)
    if isinstance(bank, SparseletBank):
        weights = bank.activations[filters] @ bank.dictionary.reshape(bank.n_atoms, -1)
    else:
        weights = bank.weights[filters].reshape(-1, parts.patches.shape[1])
    responses = np.einsum("ij,ij->i", parts.patches, weights[rows]) + bank.bias[parts.filter]
    return np.bincount(parts.detection, responses, count)


def _verdicts(found: Detections, truth: Annotation) -> Array:
    """+1 on an object, -1 well away from all, 0 between."""
    same = np.array([base_class(name) for name in found.labels])[:, None] == truth.labels
    nearest = (overlaps(found.boxes, truth.boxes) * same).max(axis=1, initial=0)
    return np.select([nearest >= 0.5, nearest < 0.3], [1.0, -1.0], 0.0)
