"""Detections in held-out images, and the settings that are chosen by them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from .. import _core
from .._typing import Array
from ..boxes import areas
from ..detection.annotation import Annotation
from ..detection.detector import Detector
from ..detection.grammar import ANY_SIZE, Calibration, Suppression
from ..evaluation.matching import FALSE_ALARM, HIT, IGNORED, Matches, match_boxes
from ..progress import track
from .hog.examples import LEVELS_PER_OCTAVE, TrainingSet
from .hog.mixture import Mixture
from .hog.objects import map_numbered
from .hog.regression import Regressor, with_regression

LOW_THRESHOLD = -1.1

_LOOSE = Suppression(overlap=0.6, covered=1.0)
# The first is the usual one, which another must beat.
_SUPPRESSIONS = (
    Suppression(0.3, 0.6, 1.0),
    Suppression(0.3, 0.6, 0.6),
    Suppression(0.15, 0.4, 0.6),
    Suppression(0.3, 1.0, 1.0),
    Suppression(0.45, 0.8, 1.0),
)
_CLEAR_GAIN = 0.3  # points of precision by which a setting must beat the usual one
_SIZE_GAIN = 1.0  # more, since a limit on the size loses objects that are nearer than in training
_RECALL_PROBABILITY = 0.05


class Found(NamedTuple):
    """In one image, best first."""

    boxes: Array
    scores: Array


@dataclass(frozen=True)
class HeldOut:
    """For each image: detections by a model that did not learn from it, and the objects."""

    found: list[Found]
    truths: list[Annotation]
    suppression: Suppression = _SUPPRESSIONS[0]
    max_size: float = ANY_SIZE

    def survivors(self) -> list[Found]:
        results = []
        for boxes, scores in self.found:
            rows = np.flatnonzero(areas(boxes) <= self.max_size**2)
            rows = rows[_core.survivors(boxes[rows], *self.suppression)]
            results.append(Found(boxes[rows], scores[rows]))
        return results

    def matches(self) -> Matches:
        boxes, scores = zip(*self.survivors(), strict=True)
        return match_boxes(boxes, scores, self.truths)

    def precision(self) -> float:
        """The area under the curve, which is steadier than the 11 points of AP."""
        curve = self.matches().curve
        return float(np.diff(curve.recall, prepend=0) @ curve.precision / 100)

    def tuned(self, max_size: float) -> "HeldOut":
        """With the best suppression, and with that limit on the size if it helps."""
        options = [replace(self, suppression=suppression) for suppression in _SUPPRESSIONS]
        scores = [o.precision() + _CLEAR_GAIN * (o is options[0]) for o in options]
        best = options[int(np.argmax(scores))]
        limited = replace(best, max_size=max_size)
        return limited if limited.precision() > best.precision() + _SIZE_GAIN else best


def cross_validate(
    data: TrainingSet, mixtures: Sequence[Mixture], regressors: list[Regressor]
) -> list[HeldOut]:
    """Refits each mixture without a fold and detects in that fold, all in one pass over it."""
    count = len(data.images)
    found = [[Found(np.empty((0, 4)), np.empty(0))] * count for _ in mixtures]
    for fold in data.folds.tried:
        fits = [with_regression(data.fit(m, fold), regressors, fold) for m in mixtures]
        for number, results in _detect(data, fits, fold):
            for own, (boxes, scores) in zip(found, results, strict=True):
                boxes, scores = (
                    np.vstack([own[number].boxes, boxes]),
                    np.append(own[number].scores, scores),
                )
                order = np.argsort(-scores, kind="stable")
                own[number] = Found(boxes[order], scores[order])
    truths = [
        t[data.folds.is_tried(i, t.boxes)] if len(t) else t for i, t in enumerate(data.truths)
    ]
    return [HeldOut(own, truths) for own in found]


def _detect(data: TrainingSet, fits: Sequence[Mixture], fold: int) -> list[tuple[int, list[Found]]]:
    settings = {"suppression": _LOOSE, "min_size": data.min_size}
    detector = Detector(
        [m.grammar(str(i), LEVELS_PER_OCTAVE, **settings) for i, m in enumerate(fits)]
    )

    def detect(number: int, pixels: Array) -> tuple[int, list[Found]]:
        found = detector.search(pixels, LOW_THRESHOLD, limit=60 + 10 * len(data.truths[number]))
        inside = data.folds.of(number, found.boxes) == fold
        rows = [inside & (found.classes == i) for i in range(len(fits))]
        return number, [Found(found.boxes[own], found.scores[own]) for own in rows]

    numbers = data.folds.images(fold)
    return list(track(map_numbered(detect, data.images, numbers), "Validating", len(numbers)))


class Thresholds(NamedTuple):
    calibration: Calibration
    default: float
    recall: float


def calibrate(matches: Matches) -> Thresholds:
    """Platt's logistic fit, and the thresholds that follow from it.

    Where F is the best F-measure, that is reached by keeping detections more likely than F / 2.
    """
    counted = matches.outcomes != IGNORED
    # The bulk of easy negatives would bend the fit where it matters.
    scores = matches.scores[counted][: 4 * matches.objects + 20]
    hits = matches.outcomes[counted][: len(scores)] == HIT
    right, wrong = hits.sum(), len(hits) - hits.sum()
    targets = np.where(hits, (right + 1) / (right + 2), 1 / (wrong + 2))
    # The SVM's margins stand in for evidence that is missing.
    scores, targets = np.append(scores, [LOW_THRESHOLD, 1]), np.append(targets, [0.02, 0.98])

    def loss(point: Array) -> float:
        logits = point[0] * scores + point[1]
        return float((np.logaddexp(0, logits) - targets * logits).sum())

    slope, offset = optimize.minimize(loss, [3.0, 0.0], bounds=[(0.5, None), (None, None)]).x
    best = (2 * np.cumsum(hits) / (np.arange(1, len(hits) + 1) + matches.objects)).max(initial=0)
    likely = special.logit([max(best / 2, 0.3), _RECALL_PROBABILITY])
    default, recall = ((likely - offset) / slope).clip(LOW_THRESHOLD).tolist()
    return Thresholds(Calibration(float(slope), float(offset)), default, recall)


def false_alarms(matches: Matches) -> list[tuple[int, Array]]:
    """The image and the box of those that rank as high as objects should."""
    rows = np.flatnonzero(matches.outcomes[: matches.objects] == FALSE_ALARM)
    return [(matches.images[i], matches.boxes[i]) for i in rows]
