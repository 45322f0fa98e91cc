"""Fits a head to cached examples."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import special

from ..._typing import Array
from .cache import Cache, Entry, Example
from .head import BOX, Head, neighbours
from .losses import generalised_iou, quality_focal
from .optimiser import Optimiser
from .schedule import Schedule
from .targets import IGNORED, WINDOW

_WARM_UP = 30  # steps
_COOLING = 2 / 3  # the last share of the steps, over which the rate falls to zero
_USUAL_SIZE, _SMALL_SIZE = 6, 3  # of an object, in cells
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
        optimiser = Optimiser(head.parameters)
        for step, batch in enumerate(islice(self._batches(held_out, rng), steps), 1):
            share = min(step / _WARM_UP, 1, (1 - (step - 1) / steps) / _COOLING)
            gradients = self._gradients(head, batch, held_out, rng)
            optimiser.step(gradients, share * self.schedule.rate, self.schedule.decay)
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
        slopes[positive, -BOX:] = box_slopes * WINDOW
        # A large object has many cells, which would otherwise drown out the small ones.
        sizes = np.sqrt((wanted[:, :2] + wanted[:, 2:]).prod(axis=1, keepdims=True))
        slopes[positive] *= _USUAL_SIZE / sizes.clip(_SMALL_SIZE)
        return head.backward(values, around, rows, slopes)
