"""HOG features, equal to those of voc-release4."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import IntEnum

import numpy as np

from .. import _core
from .._typing import Array, ImageLike
from ..images import as_image

HOG_CHANNELS = 32


class Features(IntEnum):
    """The kinds that a detector can have."""

    HOG = 0
    """voc-release4's."""
    COLOUR_HOG = 1
    """The same, with a cell's colour in place of the four texture channels."""
    DLIB_HOG = 2
    """dlib's, on its own pyramid."""


class Pyramid(list[Array]):
    """Unpadded feature maps, finest first.

    A cell of level i spans `cell_size / scales[i]` pixels of the image.
    """

    def __init__(self, levels: Iterable[Array], scales: Iterable[float]) -> None:
        super().__init__(levels)
        self.scales = np.array(list(scales))

    def __repr__(self) -> str:
        sizes = f", {self[0].shape} to {self[-1].shape}" if self else ""
        return f"Pyramid({len(self)} levels{sizes})"


@dataclass(frozen=True)
class PyramidSpec:
    """How a detector sees an image."""

    features: Features = Features.HOG
    cell_size: int = 8
    levels_per_octave: int = 10
    extra_octave: bool = False
    """Of cells a quarter the size, before the octave of half-size ones."""
    zoom: float = 1.0
    """By which the image is enlarged first."""
    min_rows: int = 0
    """Where dlib's pyramid ends: the smallest image of a level, and the most levels, if not 0."""
    min_cols: int = 0
    max_levels: int = 0

    def levels(self, image: ImageLike) -> Pyramid:
        return Pyramid(*_core.pyramid_levels(as_image(image), **asdict(self)))


def flipped(cells: Array, features: Features, across: bool = True, down: bool = False) -> Array:
    """The (..., rows, cols, 32) features, or filters, of a mirror image."""
    turned = cells[..., :: -1 if down else 1, :: -1 if across else 1, :]
    return turned[..., _core.flipped_channels(features, across, down)]


def padded(cells: Array, features: Features, width: int) -> Array:
    """A map with `width` cells on each side of what a detector sees beyond the image."""
    out = np.empty(np.add(cells.shape, (2 * width, 2 * width, 0)), np.float32)
    out[:] = _core.padding_cell(features)
    out[width:-width, width:-width] = cells
    return out


def hog(image: ImageLike, cell_size: int = 8) -> Array:
    """float32 (rows, cols, 32) features. The outermost cells of the image are left out."""
    return _core.hog(as_image(image), cell_size)


def hog_pyramid(image: ImageLike, cell_size: int = 8, levels_per_octave: int = 10) -> Pyramid:
    """HOG at every scale down to five cells. The first octave uses cells of half the size."""
    return PyramidSpec(Features.HOG, cell_size, levels_per_octave).levels(image)
