"""Fits a head to cached examples, by AdamW."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import special

from ..._typing import Array
from .cache import Cache, Entry, Example
from .head import BOX, Head, neighbours
from .losses import generalised_iou, quality_focal
from .schedule import Schedule
from .targets import IGNORED, WINDOW

_RATE = 2e-3
_MOMENTUM, _MEMORY = 0.9, 0.99  # of the gradients and of their squares
_WARM_UP = 30  # steps
_COOLING = 2 / 3  # the last share of the steps, over which the rate falls to zero
_BOX_WEIGHT = 2.0
_EASY = 0.15  # a cell of background that is less likely than this is learnt from only at times


@dataclass(frozen=True)
class Fitter:
    cache: Cache
    entries: Sequence[Entry]
    gains: Array
    """From cached features to the head's inputs."""
    schedule: Schedule

    def fit(
        self,
        start: Head,
        steps: int,
        held_out: int | None,
        rng: np.random.Generator,
        advance: Callable[[], None],
    ) -> Head:
        """A new head, which has not learnt from the fold `held_out`."""
        head = start.copy()
        means, squares = ([np.zeros_like(own) for own in head.parameters] for _ in range(2))
        for step, batch in enumerate(islice(self._batches(held_out, rng), steps), 1):
            rate = _RATE * min(step / _WARM_UP, 1, (1 - (step - 1) / steps) / _COOLING)
            correction = (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
            gradients = self._gradients(head, batch, held_out, rng)
            for own, gradient, mean, square in zip(
                head.parameters, gradients, means, squares, strict=True
            ):
                mean += (1 - _MOMENTUM) * (gradient - mean)
                square += (1 - _MEMORY) * (gradient * gradient - square)
                own *= 1 - rate * self.schedule.decay * (own.ndim > 1)
                own -= rate * correction * mean / (np.sqrt(square) + 1e-8)
            advance()
        return head

    def _batches(self, held_out: int | None, rng: np.random.Generator) -> Iterator[Example]:
        entries = [entry for entry in self.entries if entry.fold != held_out]
        batch: list[Example] = []
        while True:
            for i in rng.permutation(len(entries)):
                batch.append(self.cache.read(entries[i]))
                if sum(len(own.classes) for own in batch) >= self.schedule.batch_cells:
                    yield Example.joined(batch)
                    batch = []

    def _gradients(
        self, head: Head, batch: Example, held_out: int | None, rng: np.random.Generator
    ) -> list[Array]:
        around = neighbours(batch.shapes)
        values = head.forward(batch.features * self.gains, around)
        logits, boxes = values[-1][:-1, :-BOX], values[-1][:-1, -BOX:]
        classes = np.where(batch.folds == held_out, IGNORED, batch.classes)
        # The slope of an easy cell is about the cube of its probability. Drawing such cells in
        # that proportion, with weights to match, leaves the expected gradient as it is.
        chances = np.minimum(special.expit(logits.max(axis=1)) / _EASY, 1) ** 3
        chances[classes >= 0], chances[classes == IGNORED] = 1, 0
        # One draw serves a whole map, so the cells lie together and reach few others going back.
        draws = np.repeat(rng.random(len(batch.shapes)), np.prod(batch.shapes, axis=1))
        rows = np.flatnonzero(draws < chances)
        positive = np.flatnonzero(classes[rows] >= 0)

        wanted = batch.distances[classes[batch.classes >= 0] >= 0]
        overlaps, box_slopes = generalised_iou((boxes[rows[positive]] + 0.5) * WINDOW, wanted)
        targets = np.zeros((len(rows), logits.shape[1]), np.float32)
        targets[positive, classes[rows[positive]]] = overlaps
        slopes = np.zeros((len(rows), logits.shape[1] + BOX), np.float32)
        slopes[:, :-BOX] = quality_focal(logits[rows], targets) / chances[rows, None]
        slopes[positive, -BOX:] = box_slopes * WINDOW * _BOX_WEIGHT
        return head.backward(values, around, rows, slopes)
