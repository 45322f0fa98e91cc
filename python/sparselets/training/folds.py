"""Which objects and which background are held out together."""

from collections.abc import Sequence

import numpy as np

from .._typing import Array
from ..detection.annotation import Annotation

_FOLDS = 4
_ENOUGH_OBJECTS, _MOST_IMAGES = 150, 1000


class UntrainableError(ValueError):
    """Says what is wrong with a class's boxes."""


class Folds:
    """Images are dealt out evenly. A class with under three images is cut into upright strips."""

    def __init__(self, truths: Sequence[Annotation], rng: np.random.Generator) -> None:
        targets = [truth.boxes[~truth.difficult] for truth in truths]
        counts = np.array([len(boxes) for boxes in targets])
        shuffled = rng.permutation(len(truths))
        order = shuffled[np.argsort(-counts[shuffled], kind="stable")]
        few = np.count_nonzero(counts) < 3
        self.count = max(_FOLDS, len(truths) // _MOST_IMAGES)
        self.of_image = np.empty(len(truths), int)
        self.of_image[order] = np.arange(len(truths)) % self.count
        self.strips = {
            i: _strips(targets[i], self.count) for i in np.flatnonzero(counts * few).tolist()
        }

        # Folds are tried until they hold enough objects to judge by.
        folds = np.concatenate([self.of(i, boxes) for i, boxes in enumerate(targets)])
        objects = np.bincount(folds, minlength=self.count)
        before = np.cumsum(objects) - objects
        self.tried = np.flatnonzero((before < _ENOUGH_OBJECTS) & (objects < objects.sum())).tolist()
        if not objects[self.tried].any():
            raise UntrainableError("its boxes all lie in one place, so none can be held out")

    def of(self, image: int, boxes: Array) -> Array:
        edges = self.strips.get(image, np.empty(0))
        return (self.of_image[image] + np.searchsorted(edges, _centres(boxes))) % self.count

    def is_tried(self, image: int, boxes: Array) -> Array:
        return np.isin(self.of(image, boxes), self.tried)

    def images(self, fold: int) -> list[int]:
        return sorted({*np.flatnonzero(self.of_image == fold).tolist(), *self.strips})


def _centres(boxes: Array) -> Array:
    return (boxes[:, 0] + boxes[:, 2]) / 2


def _strips(boxes: Array, count: int) -> Array:
    """Their edges, in the widest gaps between objects, so that a detection shares its object's."""
    centres = np.sort(_centres(boxes))
    gaps = np.diff(centres)
    groups = np.array_split(np.arange(len(gaps)), count - 1)
    widest = np.array([group[gaps[group].argmax()] for group in groups if len(group)], int)
    widest = widest[gaps[widest] > 0]
    return centres[widest] + gaps[widest] / 2
