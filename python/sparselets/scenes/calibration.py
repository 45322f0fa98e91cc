"""What a classifier's scores mean on pictures that it did not learn from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from .._typing import Array, Arrays
from .svm import fit_svm

_FOLDS = 3
_ENOUGH = 300  # held-out pictures, past which further folds are not run
_KEPT = 2000
_TEMPERATURES = (0.01, 100.0)


@dataclass(frozen=True, eq=False)
class Calibration:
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
        doubt = 1 / (count + 2)
        own = np.arange(n_classes) == labels[:, None]
        targets = np.where(own, 1 - doubt, doubt / (n_classes - 1))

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


def cross_calibrate(
    describe: Callable[[Array], Array], labels: Array, n_classes: int, c: float, seed: int
) -> Calibration:
    """Calibrates by cross-validation.

    `describe(training)` gives every picture's descriptor, by parts that only the pictures at
    those indices had a hand in.
    """
    rng = np.random.default_rng(seed)
    folds = np.full(len(labels), -1)
    for label in range(n_classes):
        members = rng.permutation(np.flatnonzero(labels == label))
        if len(members) > 1:
            folds[members] = np.arange(len(members)) % _FOLDS
    scores, truth = [], list[int]()
    for fold in range(folds.max() + 1):
        training = np.flatnonzero(folds != fold)
        descriptors = describe(training)
        head = fit_svm(descriptors[training], labels[training], n_classes, c)
        scores.append(head.scores(descriptors[folds == fold]))
        truth.extend(labels[folds == fold])
        if len(truth) >= _ENOUGH:
            break
    return Calibration.fit(np.concatenate(scores), np.array(truth))
