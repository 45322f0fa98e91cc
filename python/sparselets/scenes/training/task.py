"""The labelled pictures, and the ways to fit an SVM to them and to try it on some held out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._typing import Array, ImageLike
from ..calibration import TemperatureScaling
from ..describer import Describer
from ..svm import LinearHead, fit_one_vs_rest

_FOLDS = 3
_ENOUGH = 300  # held-out pictures, past which further folds are not run
_PILOT_IMAGES = 40  # per class


class Trained(NamedTuple):
    describer: Describer
    head: LinearHead
    calibration: TemperatureScaling | None


class HeldOut(NamedTuple):
    """A classifier's (pictures, classes) scores on pictures that it did not learn from."""

    scores: Array
    labels: Array

    @property
    def errors(self) -> int:
        return int((self.scores.argmax(axis=1) != self.labels).sum())

    @property
    def accuracy(self) -> float:
        return 1 - self.errors / len(self.labels)

    @property
    def hinge_loss(self) -> float:
        """It tells two like classifiers apart on fewer pictures than a count of errors does."""
        own = np.arange(self.scores.shape[1]) == self.labels[:, None]
        rivals = np.where(own, -np.inf, self.scores).max(axis=1)
        return float((1 - self.scores[own] + rivals).clip(0).mean())


class Split(NamedTuple):
    """Indices of pictures."""

    training: Array
    held_out: Array


@dataclass(frozen=True)
class Task:
    images: Sequence[ImageLike]
    labels: Array
    """Indices of classes."""
    n_classes: int
    c: float
    seed: int

    def at(self, rows: Array) -> list[ImageLike]:
        return [self.images[i] for i in rows]

    def fit(self, descriptors: Array) -> LinearHead:
        """From all pictures' descriptors, which it overwrites."""
        return fit_one_vs_rest(descriptors, self.labels, self.n_classes, self.c)

    def pilot_split(self) -> Split:
        """Two halves of a few pictures of each class, for a short trial."""
        few = [members[:_PILOT_IMAGES] for members in self._shuffled_classes()]
        return Split(*(np.concatenate([own[half::2] for own in few]) for half in (0, 1)))

    def trial(self, split: Split, describe: Callable[[Array], Array]) -> HeldOut:
        """`describe(rows)` gives a new array of the descriptors of those pictures."""
        training, held_out = split
        head = fit_one_vs_rest(describe(training), self.labels[training], self.n_classes, self.c)
        return HeldOut(head.scores(describe(held_out)), self.labels[held_out])

    def cross_validate(self, describe: Callable[[Array], Array]) -> HeldOut:
        """Every call uses the same folds.

        `describe(training)` gives every picture's descriptor, by features that only the pictures at
        those indices had a hand in.
        """
        folds = np.full(len(self.labels), -1)
        for members in self._shuffled_classes():
            if len(members) > 1:
                folds[members] = np.arange(len(members)) % _FOLDS
        trials = list[HeldOut]()
        for fold in range(folds.max() + 1):
            split = Split(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
            trials.append(self.trial(split, describe(split.training).__getitem__))
            if sum(len(trial.labels) for trial in trials) >= _ENOUGH:
                break
        return HeldOut(*map(np.concatenate, zip(*trials, strict=True)))

    def _shuffled_classes(self) -> list[Array]:
        rng = np.random.default_rng(self.seed)
        return [rng.permutation(np.flatnonzero(self.labels == i)) for i in range(self.n_classes)]
