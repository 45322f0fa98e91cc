"""Turns scores into probabilities by Platt's logistic fit, and chooses thresholds from them."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from .._typing import Array
from .grammar import Calibration

_RECALL_PROBABILITY = 0.05
_LEAST_PROBABILITY = 0.3  # at the default threshold


class ScoreRange(NamedTuple):
    """What a kind of model's scores mean, which stands in for evidence that is missing."""

    low: float
    """Hardly any object scores less. No threshold is lower."""
    high: float
    """Hardly anything but an object scores more."""


class Thresholds(NamedTuple):
    calibration: Calibration
    default: float
    """The one with the best expected F-measure."""
    recall: float
    """Where the probability is 5%."""


def fit_thresholds(scores: Array, hits: Array, objects: int, usual: ScoreRange) -> Thresholds:
    """From one class's detections, best first, in images that hold this number of objects.

    `hits` says which detections are right. Where F is the best F-measure, that is reached by
    keeping the detections that are more likely than F / 2.
    """
    # The bulk of easy negatives would bend the fit where it matters.
    scores, hits = scores[: 4 * objects + 20], hits[: 4 * objects + 20]
    right, wrong = hits.sum(), len(hits) - hits.sum()
    targets = np.where(hits, (right + 1) / (right + 2), 1 / (wrong + 2))
    scores, targets = np.append(scores, usual), np.append(targets, [0.02, 0.98])

    def loss(point: Array) -> float:
        logits = point[0] * scores + point[1]
        return float((np.logaddexp(0, logits) - targets * logits).sum())

    span = usual.high - usual.low
    start = 6 / span * np.array([1, -(usual.low + usual.high) / 2])
    slope, offset = optimize.minimize(loss, start, bounds=[(1 / span, None), (None, None)]).x
    best = (2 * np.cumsum(hits) / (np.arange(1, len(hits) + 1) + objects)).max(initial=0)
    likely = special.logit([max(best / 2, _LEAST_PROBABILITY), _RECALL_PROBABILITY])
    default, recall = ((likely - offset) / slope).clip(usual.low).tolist()
    return Thresholds(Calibration(float(slope), float(offset)), default, recall)
