"""Accuracy of scene classification."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array


@dataclass(frozen=True)
class Accuracy:
    """In percent."""

    accuracy: float
    """The mean over classes, as in the papers."""
    overall: float
    per_class: dict[str, float]
    classes: list[str]
    confusion: list[list[int]]
    """Pictures by true class (row) and predicted class (column)."""


def evaluate(truth: Sequence[Any], predicted: Sequence[Any]) -> Accuracy:
    names = np.array([str(label) for label in [*truth, *predicted]])
    classes, indices = np.unique(names, return_inverse=True)
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, tuple(indices.reshape(2, -1)), 1)
    per_class = {
        str(name): float(100 * row[i] / row.sum())
        for i, (name, row) in enumerate(zip(classes, confusion, strict=True))
        if row.any()
    }
    overall = float(100 * confusion.trace() / confusion.sum())
    mean = float(np.mean(list(per_class.values())))
    return Accuracy(mean, overall, per_class, classes.tolist(), confusion.tolist())


def folds(
    labels: Sequence[Any], count: int, contiguous: bool = False, seed: int = 0
) -> Iterator[tuple[Array, Array]]:
    """Stratified training and test indices. Contiguous folds keep neighbouring files together."""
    from sklearn.model_selection import StratifiedKFold

    names, sizes = np.unique(labels, return_counts=True)
    if sizes.min() < count:
        name = names[sizes.argmin()].item()
        raise ValueError(f"too few images for {count} folds: class {name!r} has {sizes.min()}")
    splitter = StratifiedKFold(
        count, shuffle=not contiguous, random_state=None if contiguous else seed
    )
    return splitter.split(np.zeros(len(labels)), labels)
