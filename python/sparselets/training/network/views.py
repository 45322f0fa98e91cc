"""Views: randomly cropped, resized and mirrored copies of a training image, at every level."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..._typing import Array

LONGEST = 40
"""Cells along a side of a view. A larger level is shown in part."""
_LEAST_CELLS = 3.5  # the square root of the area of the coarsest level, as in the core
_OCTAVES = (-0.7, 0.3)  # by which a view is enlarged
_STRETCH, _CROP = 0.15, 0.08
_TILT = 22  # degrees from a quarter turn, for objects that lie at any angle
_NEAR_OBJECT = 0.6  # the share of partial views that are placed on an object
_FILL = (124, 116, 104)  # of the corners of a tilted view: ImageNet's mean colour


class Level(NamedTuple):
    pixels: Array
    transform: Array
    """The 3 x 3 affine matrix from the image's points to those of `pixels`."""
    octaves: int = 1
    """The levels that its map stands for: itself, and coarser ones that average its cells."""


class Pasted(NamedTuple):
    """An object from another image."""

    picture: Image.Image
    box: Array
    """Where it goes in this one."""

    def paste_on(self, level: Image.Image, transform: Array) -> None:
        left, top, right, bottom = (
            map_boxes(self.box[None], transform)[0].round().astype(int).tolist()
        )
        if right > left and bottom > top:
            size = (right - left, bottom - top)
            level.paste(self.picture.resize(size, Image.Resampling.BILINEAR), (left, top))


class Pose(NamedTuple):
    mirrored: bool
    turned: bool
    """Whether the objects may lie at any angle."""
    pasted: Pasted | None = None


def map_points(points: Array, transform: Array) -> Array:
    return points @ transform[:2, :2].T + transform[:2, 2]


def map_boxes(boxes: Array, transform: Array) -> Array:
    """Exact for quarter turns. Otherwise an object is taken for the ellipse inside its box."""
    centres = map_points((boxes[:, :2] + boxes[:, 2:]) / 2, transform)
    halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ transform[:2, :2].T ** 2)
    return np.hstack([centres - halves, centres + halves])


class Source:
    """An image to take views of. `zoom` gives the finest level, whose cells are `stride` pixels."""

    def __init__(
        self, pixels: Array, boxes: Array, zoom: float, stride: int, octaves: int = 1
    ) -> None:
        self._size = np.array(pixels.shape[1::-1], float)
        self._boxes, self._zoom, self._stride = boxes, zoom, stride
        self._octaves = octaves
        self._reduction = max(int(1 / (zoom * 2 ** _OCTAVES[1])), 1)
        self._halvings = [Image.fromarray(pixels).reduce(self._reduction)]

    def view(self, pose: Pose, rng: np.random.Generator) -> Iterator[Level]:
        """Its levels, an octave apart."""
        start = self._size * rng.uniform(0, _CROP, 2)
        extent = self._size * (1 - rng.uniform(0, _CROP, 2)) - start
        stretch = np.exp(rng.uniform(-_STRETCH, _STRETCH) * np.array([1, -1]))
        scale = self._zoom * 2 ** rng.uniform(*_OCTAVES) * stretch
        tilt = rng.uniform(-1, 1) * _TILT * pose.turned
        quarters = int(rng.integers(4)) * pose.turned
        longest = LONGEST * self._stride
        finest_parts = np.maximum(extent * scale / longest, 1).prod()
        cells = np.sqrt((extent * scale).prod()) / self._stride
        for remaining in range(max(int(np.ceil(np.log2(cells / _LEAST_CELLS))), 1), 0, -1):
            shown = np.minimum(extent, longest / scale)
            octaves = min(self._octaves, remaining) if (shown == extent).all() else 1
            # Every level is shown equally often for each of its cells.
            if rng.random() < (extent / shown).prod() / finest_parts:
                corner = np.clip(self._place(shown, rng) - shown / 2, start, start + extent - shown)
                picture, transform = self._resized(corner, shown, scale)
                if pose.pasted:
                    pose.pasted.paste_on(picture, transform)
                picture, turn = _turned(picture, pose.mirrored, quarters, tilt)
                yield Level(np.asarray(picture), turn @ transform, octaves)
            if octaves > 1:
                return
            scale = scale / 2

    def _place(self, shown: Array, rng: np.random.Generator) -> Array:
        if len(self._boxes) and rng.random() < _NEAR_OBJECT:
            box = rng.choice(self._boxes)
            return (box[:2] + box[2:]) / 2 + shown * rng.uniform(-0.4, 0.4, 2)
        return self._size * rng.random(2)

    def _resized(self, corner: Array, shown: Array, scale: Array) -> tuple[Image.Image, Array]:
        depth = max(int(-np.log2(scale.max() * self._reduction)), 0)
        while len(self._halvings) <= depth:
            self._halvings.append(self._halvings[-1].reduce(2))
        picture = self._halvings[depth]
        box = np.append(corner, corner + shown) / (self._reduction << depth)
        size = np.ceil(shown * scale).astype(int)
        box = box.clip(0, np.tile(picture.size, 2))
        resized = picture.resize(size.tolist(), Image.Resampling.BILINEAR, tuple(box))
        return resized, _affine(np.diag(size / shown), -corner * size / shown)


def _affine(matrix: Array, shift: Array) -> Array:
    return np.vstack([np.column_stack([matrix, shift]), [0, 0, 1]])


def _turned(
    picture: Image.Image, mirrored: bool, quarters: int, tilt: float
) -> tuple[Image.Image, Array]:
    """Mirrored, then turned anticlockwise; with the matrix that does the same to points."""
    centre = np.array(picture.size) / 2
    if mirrored:
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    picture = picture.rotate(90 * quarters, expand=True)
    picture = picture.rotate(tilt, Image.Resampling.BILINEAR, fillcolor=_FILL)
    angle = np.radians(90 * quarters + tilt)
    cos, sin = np.cos(angle), np.sin(angle)
    matrix = np.array([[cos, sin], [-sin, cos]]) * [-1 if mirrored else 1, 1]
    return picture, _affine(matrix, np.array(picture.size) / 2 - matrix @ centre)
