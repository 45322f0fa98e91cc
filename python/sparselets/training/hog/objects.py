"""The labelled objects of a class, cut out with their surroundings, and new pictures of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..._typing import Array, ImageLike
from ...detection.annotation import Annotation
from ...features import hog
from ...progress import track
from ..pictures import map_numbered
from .mixture import CELL, COLOUR

_CELL_PIXELS = 9.5  # at most, in a cut-out: enough that its parts have full-size cells
_CONTEXT = 4  # cells around a box


@dataclass(frozen=True, eq=False)
class Cutout:
    """An object, no larger than training needs. Where the cut-out ends early, so did the image."""

    pixels: Array
    box: Array
    image: int
    source_box: Array
    """In that image."""

    @property
    def sides(self) -> Array:
        """Width and height."""
        return self.box[2:] - self.box[:2]

    def render(
        self,
        size: Sequence[int],
        angle: float,
        steps: Array | float,
        mirror: bool,
        resampling: Image.Resampling = Image.Resampling.BICUBIC,
    ) -> Array:
        """A picture of (width, height) pixels, centred on the object.

        The object is turned `angle` degrees anticlockwise, after it has been mirrored if that is
        asked for. `steps` is the cut-out's pixels for each of the picture's, across and down.
        """
        cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        matrix = np.array([[cos, -sin], [sin, cos]]) * steps
        matrix[0] *= -1 if mirror else 1
        centre = (self.box[:2] + self.box[2:]) / 2
        reach = np.abs(matrix) @ size / 2 + 2
        short = np.append(reach - centre, centre + reach - self.pixels.shape[1::-1])
        left, top, right, bottom = np.ceil(short.clip(0)).astype(int)
        source = self.pixels
        if short.max() > 0:
            source = np.pad(source, [(top, bottom), (left, right), (0, 0)], "edge")
        origin = centre + np.array([left, top]) - matrix @ size / 2
        coefficients = np.column_stack([matrix, origin]).ravel().tolist()
        picture = Image.fromarray(source).transform(
            (int(size[0]), int(size[1])),
            Image.Transform.AFFINE,
            coefficients,
            resampling,
        )
        return np.asarray(picture)

    def warped(
        self, shape: Sequence[int], angle: float, cell: Array | float, mirror: bool = False
    ) -> Array:
        """Features without colour of (rows, cols) cells, each `cell` pixels of the cut-out."""
        size = CELL * (np.array(shape[1::-1]) + 2)
        return plain_hog(self.render(size, angle, cell / CELL, mirror))


class Positive(NamedTuple):
    """A picture of an object, in which training looks for the best window on the box."""

    cutout: Cutout
    pixels: Array
    box: Array
    weight: float
    """The copies of an object share a weight of 1."""
    component: int | None = None
    """If it is known, and then unflipped."""


class Pose(NamedTuple):
    """How to draw an object anew."""

    cutout: Cutout
    angle: float
    mirror: bool
    sides: Array
    """Of its box then."""

    def positive(self, box_cells: float, weight: float, component: int | None = None) -> Positive:
        cell = np.sqrt(self.sides.prod() / box_cells)
        size = np.ceil(self.sides + 2 * (_CONTEXT - 1) * cell)
        pixels = self.cutout.render(size.astype(int).tolist(), self.angle, 1.0, self.mirror)
        box = np.append(size - self.sides, size + self.sides) / 2
        return Positive(self.cutout, pixels, box, weight, component)


def as_it_is(cutout: Cutout, weight: float) -> Positive:
    return Positive(cutout, cutout.pixels, cutout.box, weight)


def plain_hog(image: ImageLike) -> Array:
    cells = hog(image)
    cells[..., COLOUR] = 0
    return cells


def cut_out(
    images: Sequence[ImageLike], truths: Sequence[Annotation], box_cells: float, round_: bool
) -> list[Cutout]:
    """Every box that is not difficult. With `round_`, there is room to turn it."""

    def cut(number: int, pixels: Array) -> list[Cutout]:
        picture = Image.fromarray(pixels)
        boxes = truths[number].boxes[~truths[number].difficult].clip(0, np.tile(picture.size, 2))
        return [_cut(picture, box, number, box_cells, round_) for box in boxes]

    numbers = [i for i, truth in enumerate(truths) if not truth.difficult.all()]
    results = map_numbered(cut, images, numbers)
    return [cutout for cutouts in track(results, "Reading", len(numbers)) for cutout in cutouts]


def _cut(picture: Image.Image, box: Array, number: int, box_cells: float, round_: bool) -> Cutout:
    sides = box[2:] - box[:2]
    cell = np.sqrt(sides.prod() / box_cells)
    margin = _CONTEXT * cell + (1.2 * np.hypot(*sides) - sides) / 2 * round_ + 0.1 * sides
    region = np.append(np.floor(box[:2] - margin), np.ceil(box[2:] + margin))
    region = region.clip(0, np.tile(picture.size, 2))
    extent = region[2:] - region[:2]
    size = np.ceil(extent * min(1, _CELL_PIXELS / cell))
    part = picture.crop(region.astype(int).tolist()).resize(
        size.astype(int).tolist(), Image.Resampling.HAMMING
    )
    return Cutout(
        np.asarray(part), (box - np.tile(region[:2], 2)) * np.tile(size / extent, 2), number, box
    )
