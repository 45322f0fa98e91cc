"""Girshick et al. 2013: a detector's latent SVM, trained again over its atoms' responses.

The atoms and the support stay. Each class learns its activations, its filters' biases and a gain on
the rest of its score, which is then divided out.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._typing import Array, ImageLike
from ...banks import SparseletBank
from ...boxes import overlaps
from ...detection.annotation import Annotation, base_class
from ...detection.detector import Detector
from ...detection.filters import DetectorBank
from ...detection.matching import objects_of
from ...detection.results import Derivations
from ...learn.discriminative import derivatives
from ...learn.svm import Block, Prior, fit_svm
from ...progress import track
from ...training.pictures import map_numbered
from ...training.placing import best_window
from .patches import all_filters, placed_patches, scoring_with
from .thresholds import ThresholdMatcher

_C = 0.002
_POSITIVE_WEIGHT = 2.0
_OBJECTS = 250  # of each class
_IMAGES = 600  # searched for negatives
_ROUNDS = (0, 0.04, 0.08, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8, 1)  # shares of those
_PER_IMAGE = 10  # negatives of one class
_OVERLAP, _NEAR_OBJECT = 0.6, 0.3
_LEAST_GAIN = 0.2


class _Examples(NamedTuple):
    classes: Array
    design: sparse.csr_array
    """The derivatives of each score by the activations' values, then by the biases."""
    rest: Array
    """What the roots, the moves and the rules' biases add."""
    original: Array
    """The score that the original filters give to the same placements."""


class _Fitted(NamedTuple):
    bank: SparseletBank
    thresholds: Array
    """By class: above it, a negative is inside the SVM's margin."""


def detections_as_objects(detector: Detector, images: Sequence[ImageLike]) -> list[Annotation]:
    """For images without labels."""
    found = track(detector.detect_many(images, threshold="recall"), "Detecting", len(images))
    return [Annotation(f.boxes, [base_class(name) for name in f.labels.tolist()]) for f in found]


class Retrainer:
    def __init__(
        self,
        original: Detector,
        group: DetectorBank,
        images: Sequence[ImageLike],
        matcher: ThresholdMatcher,
        truths: Callable[[], Sequence[Annotation]],
    ) -> None:
        """`truths` gives each image's objects, once they are needed."""
        self.original, self.group, self.images, self.matcher = original, group, images, matcher
        self.truths, self.filters = truths, all_filters(original)

    def __call__(self, start: SparseletBank) -> SparseletBank:
        """Training makes new false positives, so each round looks for them in further images."""
        truths = self.truths()
        objects = [objects_of(truths, base_class(name)) for name in self.original.classes]
        positives = _joined(list(self._positives(start, objects)))
        if positives is None:
            raise ValueError("there are no objects of the model's classes to train on")
        totals = np.array([sum(int((~t.difficult).sum()) for t in own) for own in objects])
        shares = totals / np.bincount(positives.classes, minlength=len(totals)).clip(1)
        rough = scoring_with(self.original, self.group, start)
        fitted = _Fitted(start, self.matcher.match(rough).low_thresholds)
        mined: list[_Examples] = []
        bounds = sorted({math.ceil(share * min(len(self.images), _IMAGES)) for share in _ROUNDS})
        for first, last in pairwise(bounds):
            mined += self._negatives(fitted, objects, range(first, last))
            if negatives := _joined(mined):
                fitted = _fit(
                    start,
                    fitted.thresholds,
                    positives,
                    negatives,
                    positive_costs=_C * _POSITIVE_WEIGHT * shares,
                    negative_cost=_C * len(self.images) / last,
                )
        return fitted.bank

    def _positives(
        self, bank: SparseletBank, objects: Sequence[Sequence[Annotation]]
    ) -> Iterator[_Examples]:
        """Each object at its best window."""
        rough = scoring_with(self.original, self.group, bank)
        wanted: dict[int, list[tuple[int, Array]]] = {}
        for label, own in enumerate(objects):
            boxes = [(i, box) for i, t in enumerate(own) for box in t.boxes[~t.difficult]]
            for number, box in boxes[:_OBJECTS]:
                wanted.setdefault(number, []).append((label, box))

        def place(number: int, pixels: Array) -> list[_Examples]:
            results = (
                best_window(
                    rough,
                    pixels,
                    box,
                    _OVERLAP,
                    np.where(np.arange(len(objects)) == label, -np.inf, np.inf),
                    larger=_OVERLAP**-0.5,
                )
                for label, box in wanted[number]
            )
            return [self._describe(bank, found) for found in results if len(found)]

        for examples in track(map_numbered(place, self.images, wanted), "Placing", len(wanted)):
            yield from examples

    def _negatives(
        self, fitted: _Fitted, objects: Sequence[Sequence[Annotation]], numbers: range
    ) -> Iterator[_Examples]:
        bank = fitted.bank
        rough = scoring_with(self.original, self.group, bank)

        def search(number: int, pixels: Array) -> _Examples:
            found = rough.search(
                pixels, fitted.thresholds, regress=False, limit=_PER_IMAGE, with_features=True
            )
            clear = [
                not (overlaps(box[None], objects[label][number].boxes) >= _NEAR_OBJECT).any()
                for box, label in zip(found.boxes, found.classes, strict=True)
            ]
            rows = np.flatnonzero(clear)
            return _Examples(*(column[rows] for column in self._describe(bank, found)))

        return track(map_numbered(search, self.images, numbers), "Mining", len(numbers))

    def _describe(self, bank: SparseletBank, found: Derivations) -> _Examples:
        detections, rows, patches = placed_patches(self.filters, self.group, found)
        placed = np.arange(len(rows))
        summing = sparse.csr_array(
            (np.ones(len(rows), np.float32), (detections, placed)), (len(found), len(rows))
        )
        responses = patches @ bank.dictionary.reshape(bank.n_atoms, -1).T
        design = summing @ derivatives(bank.activations, rows, responses, placed)
        rest = found.scores - design @ _parameters(bank)
        exact = self.group.bank
        weights = exact.weights.reshape(len(exact), -1)[rows]
        original = summing @ (np.einsum("ij,ij->i", patches, weights) + exact.bias[rows])
        return _Examples(found.classes, design, rest, rest + original)


def _parameters(bank: SparseletBank) -> Array:
    return np.concatenate([bank.activations.data, bank.bias]).astype(float)


def _joined(batches: Sequence[_Examples]) -> _Examples | None:
    if not any(len(batch.classes) for batch in batches):
        return None
    classes, designs, rest, original = zip(*batches, strict=True)
    design = sparse.vstack(designs, format="csr")
    return _Examples(
        np.concatenate(classes), design, np.concatenate(rest), np.concatenate(original)
    )


def _fit(
    start: SparseletBank,
    thresholds: Array,
    positives: _Examples,
    negatives: _Examples,
    *,
    positive_costs: Array,
    negative_cost: float,
) -> _Fitted:
    """A class that lacks either kind of example stays as it starts."""
    thresholds = thresholds.copy()
    parameters, values = _parameters(start), start.activations.nnz
    for label in np.intersect1d(positives.classes, negatives.classes):
        own = [
            _Examples(*(column[np.flatnonzero(examples.classes == label)] for column in examples))
            for examples in (positives, negatives)
        ]
        used = np.union1d(*(examples.design.indices for examples in own))
        blocks = [
            Block(
                np.column_stack([e.design[:, used].toarray(), e.rest]).astype(np.float32),
                sign,
                np.full(len(e.rest), cost),
            )
            for e, sign, cost in zip(
                own, (1, -1), (positive_costs[label], negative_cost), strict=True
            )
        ]
        centre = np.append(parameters[used], 1.0)
        lowest = np.append(np.full(len(used), -np.inf), _LEAST_GAIN)
        weights, bias = fit_svm(blocks, Prior(centre, lowest, np.ones(len(centre))), centre, 0.0)
        parameters[used] = weights[:-1] / weights[-1]
        # The SVM's own bias gives way to one under which the examples score as they did.
        missed = [(e.original - e.rest - e.design @ parameters).mean() for e in own]
        placed = np.mean([e.design[:, values:].sum() / len(e.rest) for e in own])
        parameters[used[used >= values]] += np.mean(missed) / (placed or 1)
        thresholds[label] = (-1 - bias) / weights[-1] + np.mean(missed)
    activations = start.activations.copy()
    activations.data = parameters[:values].astype(np.float32)
    return _Fitted(SparseletBank(start.dictionary, activations, parameters[values:]), thresholds)
