"""The pictures that a scene classifier is compressed with: enough of them, and what they teach."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._typing import Array, ImageLike
from ...banks import SparseletBank
from ...scenes.calibration import TemperatureScaling
from ...scenes.classifier import SceneClassifier
from ...scenes.layout import PartLayout
from ...scenes.svm import LinearHead, held_out_imitation, imitate, restandardise, statistics
from ...scenes.training.parts import PartTrainer
from ...scenes.training.task import Task
from ..sizing import MAX_IMAGES, split
from .decisions import ScoreErrors


class Need(NamedTuple):
    in_all: int
    per_class: int


TO_REFIT = Need(in_all=6, per_class=2)
TO_JUDGE = Need(in_all=30, per_class=5)

_HELD_OUT = 100
_DECISIONS = 200  # held-out pictures that show how many lie near a boundary
_UNCOVERED = 0.1  # share of the classes that may fall short
_ALIKE = 0.9  # cosine of two descriptors; a picture shifted by a pixel or two is past it


class SceneSample:
    """The pictures, and the original's view of them. A few hundred serve to try each size."""

    def __init__(
        self,
        original: SceneClassifier,
        layout: PartLayout,
        images: Sequence[ImageLike],
        truth: Array | None,
        seed: int,
    ) -> None:
        self.original, self.images, self.truth, self.seed = original, images, truth, seed
        self.layout = layout
        self.scores = original.all_scores(images)
        self.labels = self.scores.argmax(axis=1) if truth is None else truth
        count = max(MAX_IMAGES, 2 * TO_JUDGE.per_class * len(original.classes_))
        pool = _evenly_by_class(self.labels, seed)[:count]
        descriptors = layout.describe_all(original.bank_, self._at(pool))
        distinct = _distinct(original.head_.normalise(descriptors.copy()))
        self.n_distinct = len(distinct)
        training, held_out = split(distinct, seed, _HELD_OUT)
        tried = sorted({*training, *held_out})
        self.statistics = statistics(descriptors[tried])
        self.training, self.tried = self._at(pool[training]), pool[tried]
        self.held_out = np.isin(tried, held_out)
        self._trials: dict[SparseletBank, tuple[LinearHead, ScoreErrors]] = {}

    def lacks(self, need: Need) -> str | None:
        """What is missing, in the user's words."""
        counts = np.bincount(self.labels, minlength=self.scores.shape[1])
        short = counts < need.per_class
        wanted = max(need.in_all, need.per_class * len(counts) // 2)
        advice = "pass the training pictures, or others of every class"
        if short.mean() > _UNCOVERED:
            name = self.original.classes_[counts.argmin()].item()
            return (
                f"the sample has fewer than {need.per_class} pictures of {short.sum()} of the "
                f"{len(counts)} classes, such as {name!r}; {advice}"
            )
        if self.n_distinct < wanted:
            return (
                f"{wanted} different pictures are needed, and the sample has {self.n_distinct} "
                f"that are not alike; {advice}"
            )
        return None

    def trial(self, bank: SparseletBank) -> tuple[LinearHead, ScoreErrors]:
        """The head to refit from, and its errors on pictures that neither it nor the bank saw."""
        if bank not in self._trials:
            descriptors = self.layout.describe_all(bank, self._at(self.tried))
            head = restandardise(
                self.original.head_, self.statistics, statistics(descriptors), len(descriptors)
            )
            scores = self.scores[self.tried]
            changed = held_out_imitation(head, descriptors, scores)
            self._trials[bank] = (
                head,
                ScoreErrors.measure(scores[self.held_out], changed[self.held_out]),
            )
        return self._trials[bank]

    def refit(self, bank: SparseletBank, head: LinearHead) -> LinearHead:
        """To the original's scores. One that contradicts its picture's label is moved to zero."""
        targets = self.scores
        if self.truth is not None:
            own = np.arange(targets.shape[1]) == self.truth[:, None]
            targets = np.where(own, targets.clip(0, None), targets.clip(None, 0))
        return imitate(head, self.layout.describe_all(bank, self.images), targets)

    def calibration(self) -> TemperatureScaling:
        """To judge by. If the original's is thin or missing, a like classifier's on the sample."""
        original, n_classes = self.original, self.scores.shape[1]
        own = original.calibration_
        if own and len(own.labels) >= min(len(self.images), _DECISIONS):
            return own
        task = Task(self.images, self.labels, n_classes, original.C, self.seed)
        layout, bank = self.layout, original.bank_
        own_bank = None if original.bank is None else bank
        trainer = PartTrainer(task, len(bank), own_bank, layout.size, layout.views, layout.grid)
        return TemperatureScaling.fit(*trainer.validation)

    def _at(self, rows: Array) -> list[ImageLike]:
        return [self.images[i] for i in rows]


def _evenly_by_class(labels: Array, seed: int) -> Array:
    """All indices, in a random order in which the classes take turns."""
    order = np.random.default_rng(seed).permutation(len(labels))
    turns = np.empty(len(labels), int)
    for label in np.unique(labels):
        members = labels[order] == label
        turns[members] = np.arange(members.sum())
    return order[np.argsort(turns, kind="stable")]


def _distinct(normalised: Array) -> list[int]:
    """Rows that are like no earlier one. A held-out picture's twin would give its scores away."""
    alike = normalised @ normalised.T > _ALIKE
    return [row for row in range(len(alike)) if not alike[row, :row].any()]
