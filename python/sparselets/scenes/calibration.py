"""What a classifier's scores mean on pictures that it did not learn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from .._typing import Array, Arrays

_KEPT = 2000
_TEMPERATURES = (0.01, 100.0)


@dataclass(frozen=True, eq=False)
class TemperatureScaling:
    """Probabilities are the softmax of the scores over `temperature`, which keeps their order."""

    temperature: float
    scores: Array
    """(pictures, classes), of held-out pictures: `compress` judges by their decisions."""
    labels: Array

    @classmethod
    def fit(cls, scores: Array, labels: Array) -> Self:
        """The temperature of greatest likelihood."""
        count, n_classes = scores.shape
        # Platt's targets: a few right answers do not justify certainty.
        smoothing = 1 / (count + 2)
        own = np.arange(n_classes) == labels[:, None]
        targets = np.where(own, 1 - smoothing, smoothing / (n_classes - 1))

        def loss(log_temperature: float) -> float:
            logits = scores.astype(float) / np.exp(log_temperature)
            return float(-(targets * log_softmax(logits, axis=1)).sum())

        best = minimize_scalar(loss, bounds=np.log(_TEMPERATURES), method="bounded").x
        kept = np.random.default_rng(0).permutation(count)[:_KEPT]
        return cls(
            float(np.exp(best)), scores[kept].astype(np.float32), labels[kept].astype(np.int32)
        )

    def to_arrays(self) -> Arrays:
        return {name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_classes: int) -> Self:
        temperature, scores, labels = arrays["temperature"], arrays["scores"], arrays["labels"]
        if not (
            [a.dtype.name for a in (temperature, scores, labels)] == ["float64", "float32", "int32"]
            and (temperature.ndim, labels.ndim, scores.shape) == (0, 1, (labels.size, n_classes))
            and labels.size
            and np.isfinite(scores).all()
            and np.isin(labels, range(n_classes)).all()
        ):
            raise ValueError("the classifier's calibration has the wrong type, shape or values")
        return cls(float(temperature), scores, labels)
