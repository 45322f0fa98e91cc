"""What the head should say in each cell of a map."""

from typing import NamedTuple

import numpy as np

from ..._typing import Array

WINDOW = 5.0
"""The side, in cells, of the box that a cell stands for before regression."""
SIZES = (1.6, 11.0)
"""The objects that a level answers for, by the square root of their area in cells."""
_MIDDLE = 0.25

BACKGROUND, IGNORED = -1, -2


class Objects(NamedTuple):
    boxes: Array
    classes: Array
    """Each one's number, or IGNORED for one that counts as neither object nor background."""
    crowd: Array


class Targets(NamedTuple):
    classes: Array
    """For each cell: a class's number, BACKGROUND or IGNORED."""
    distances: Array
    """For each cell with a class: from its centre to the sides of its object, in cells."""


def assign(objects: Objects, shape: tuple[int, int]) -> Targets:
    """The cells in the middle of a box answer for it. Boxes count from the first cell's centre."""
    classes = np.full(shape, BACKGROUND, np.int16)
    owners = np.zeros(shape, int)
    sides = objects.boxes[:, 2:] - objects.boxes[:, :2]
    sizes = np.sqrt(sides.prod(axis=1))
    centres = objects.boxes[:, :2] + sides / 2
    reach = np.maximum(sides * np.where(objects.crowd, 0.5, _MIDDLE)[:, None], 0.6)
    low = np.ceil(centres - reach).clip(0).astype(int)
    high = (np.floor(centres + reach) + 1).clip(0).astype(int)
    # An object that is too large is background, or its parts would be found. A small one is not.
    labels = np.where(sizes < SIZES[0], IGNORED, objects.classes)
    # Smaller objects are painted over larger ones, and any object over what is ignored.
    for i in np.lexsort([-sizes, labels >= 0]):
        if sizes[i] <= SIZES[1] or objects.crowd[i]:
            cells = np.s_[low[i, 1] : high[i, 1], low[i, 0] : high[i, 0]]
            classes[cells], owners[cells] = labels[i], i
    y, x = np.nonzero(classes >= 0)
    distances = (objects.boxes[owners[y, x]] - np.column_stack([x, y, x, y])) * [-1, -1, 1, 1]
    return Targets(classes.ravel(), distances.astype(np.float32))
