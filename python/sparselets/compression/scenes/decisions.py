"""What a change in a classifier's scores does to its decisions on new pictures.

A count of wrong labels cannot resolve a few in a thousand, and the pictures at hand are often the
training ones, which lie far from every boundary. So they only give the errors of the scores. These
are added to the calibration's held-out scores, and a changed decision costs the probability that
it gives up.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from ..._typing import Array
from ...scenes.calibration import TemperatureScaling

_DRAWS = 50_000


@dataclass(frozen=True, eq=False)
class ScoreErrors:
    """New scores are `gain` times the original's, plus a row of `noise`."""

    gain: float
    noise: Array
    chances: Array
    """Of each row: every class counts the same, however many pictures it has."""

    @classmethod
    def measure(cls, original: Array, changed: Array) -> Self:
        """From both sets of (pictures, classes) scores."""
        winners = original.argmax(axis=1)
        chances = 1 / np.bincount(winners)[winners]
        old, new, won = map(_centred, (original, changed, np.eye(original.shape[1])[winners]))
        gain = (new * old).sum() / max(np.square(old).sum(), 1e-12)
        # A training picture loses the bonus that its own parts gave its class; new ones had none.
        trends = np.column_stack([old.ravel(), won.ravel()])
        noise = new - (trends @ np.linalg.lstsq(trends, new.ravel())[0]).reshape(new.shape)
        # A variance measured on few pictures is raised by its standard error.
        caution = np.sqrt(1 + np.sqrt(2 / (noise.size - len(noise))))
        return cls(float(gain), caution * noise, chances / chances.sum())

    def accuracy_lost(self, calibration: TemperatureScaling) -> float:
        """The expected share of new pictures."""
        rows, changed = self._draw(calibration, _DRAWS)
        probabilities = softmax(calibration.scores / calibration.temperature, axis=1)
        kept = probabilities[rows, changed.argmax(axis=1)]
        return float((probabilities.max(axis=1)[rows] - kept).mean())

    def recalibrate(self, calibration: TemperatureScaling) -> TemperatureScaling:
        """The calibration of the changed classifier."""
        rows, changed = self._draw(calibration, len(calibration.labels))
        return TemperatureScaling.fit(changed, calibration.labels[rows])

    def _draw(self, calibration: TemperatureScaling, count: int) -> tuple[Array, Array]:
        """Rows of the held-out scores, and what the change would make of them."""
        rows = np.arange(count) % len(calibration.scores)
        noise = np.random.default_rng(0).choice(self.noise, count, p=self.chances)
        return rows, self.gain * calibration.scores[rows] + noise


def _centred(scores: Array) -> Array:
    """A decision does not change with what all classes share."""
    return scores - scores.mean(axis=1, keepdims=True, dtype=float)
