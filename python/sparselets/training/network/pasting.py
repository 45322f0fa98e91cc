"""Pastes objects into other images, so that a few images show them on many backgrounds."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..._typing import Array
from ...boxes import areas
from ..data import TrainingData
from ..pictures import map_numbered
from .targets import Objects
from .views import Pasted

_MOST_IMAGES = 300  # more have backgrounds enough
_OF_AN_IMAGE, _LONGEST = 3, 256  # cut-outs, and pixels along their side
_SHARE = 0.5  # of the views
_OCTAVES = (-1, 0.3)  # by which an object is enlarged
_COVERED = 0.3  # the share of one object that another may hide
_TRIES = 10


class _Cutout(NamedTuple):
    picture: Image.Image
    sides: Array
    """In its own image."""
    number: int
    """Of its class."""


class Cutouts:
    """An object stays within its fold, or the head would learn from what is held out."""

    def __init__(self, data: TrainingData, objects: Sequence[Objects]) -> None:
        self._sizes = data.sizes
        members = [(i, fold) for fold in range(data.folds.count) for i in data.folds.images(fold)]
        counts = np.bincount([i for i, _ in members])
        self._folds = {i: fold for i, fold in members if counts[i] == 1}
        self._by_fold: dict[int | None, list[_Cutout]] = defaultdict(list)

        def cut(number: int, pixels: Array) -> list[_Cutout]:
            own, everything = objects[number], data.annotations[number].boxes
            rows = data.rng(f"cut-outs {number}").permutation(np.flatnonzero(own.classes >= 0))
            # A box covers itself, and must not take another object along.
            alone = [i for i in rows[:_TRIES] if _covered(everything, own.boxes[i]) == 1]
            return [_cut(pixels, own.boxes[i], own.classes[i]) for i in alone[:_OF_AN_IMAGE]]

        numbers = [i for i in sorted(self._folds) if (objects[i].classes >= 0).any()]
        if len(numbers) <= _MOST_IMAGES:
            for number, cutouts in zip(
                numbers, map_numbered(cut, data.images, numbers), strict=True
            ):
                self._by_fold[self._folds[number]] += cutouts

    def added(
        self, image: int, objects: Objects, rng: np.random.Generator
    ) -> tuple[Objects, Pasted | None]:
        """At times, the image's objects with one more, and what to paste for it."""
        cutouts, size = self._by_fold.get(self._folds.get(image)), self._sizes[image]
        if cutouts and rng.random() < _SHARE:
            cutout = cutouts[rng.integers(len(cutouts))]
            sides = cutout.sides * min(2 ** rng.uniform(*_OCTAVES), *(0.9 * size / cutout.sides))
            for corner in rng.random((_TRIES, 2)) * (size - sides):
                box = np.append(corner, corner + sides)
                if not _covered(objects.boxes, box):
                    more = Objects(
                        np.vstack([objects.boxes, box]),
                        np.append(objects.classes, cutout.number),
                        np.append(objects.crowd, False),
                    )
                    return more, Pasted(cutout.picture, box)
        return objects, None


def _covered(boxes: Array, cover: Array) -> int:
    """How many of the boxes have much of their area under `cover`."""
    inside = boxes.clip(np.tile(cover[:2], 2), np.tile(cover[2:], 2))
    return int(np.count_nonzero(areas(inside) > _COVERED * areas(boxes)))


def _cut(pixels: Array, box: Array, number: int) -> _Cutout:
    left, top = np.floor(box[:2]).clip(0).astype(int)
    right, bottom = np.ceil(box[2:]).astype(int)
    picture = Image.fromarray(pixels[top:bottom, left:right])
    sides = np.array(picture.size)
    picture.thumbnail((_LONGEST, _LONGEST))
    return _Cutout(picture, sides, number)
