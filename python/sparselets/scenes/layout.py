"""From a picture to the maps that parts scan, and to the parts' best responses on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._typing import Array, ImageLike
from ..banks import Bank
from ..images import as_image
from .describer import describe_each

SCALES = _core.SCENE_SCALES


@dataclass(frozen=True)
class PartLayout:
    size: int
    """Every picture is resized to the area of a square with this side."""
    views: int = 1
    grid: int = 1
    channels: int = _core.SCENE_CHANNELS
    """By default HOG and colour; plain HOG has another count."""

    def __post_init__(self) -> None:
        self._native()  # checks the fields

    def _native(self) -> _core.PartLayout:
        return _core.PartLayout(self.size, self.views, self.grid, self.channels)

    def maps(self, image: ImageLike) -> list[Array]:
        """A map for each level and view, by level."""
        return self._native().maps(as_image(image))

    def describe(self, bank: Bank, image: ImageLike) -> Array:
        """(levels, regions, filters) best responses; NaN on a level that the filters do not fit.

        The regions are the whole picture, then any cells of the grid.
        """
        return self._native().describe(bank._native, as_image(image))

    def describe_all(self, bank: Bank, images: Sequence[ImageLike]) -> Array:
        """A flat descriptor to a row."""
        length = self._native().length(bank._native)
        return describe_each(lambda image: self.describe(bank, image), images, length)

    def locate(self, bank: Bank, image: ImageLike) -> Array:
        """(levels, filters, 4): the box in the picture of each filter's best response."""
        pixels = as_image(image)
        stretch = np.divide(pixels.shape[:2], self._native().working_size(*pixels.shape[:2]))
        cell = stretch * _core.SCENE_CELL
        boxes = np.zeros((len(SCALES), len(bank), 4))
        best = np.full(boxes.shape[:2], -np.inf)
        for i, features in enumerate(self.maps(pixels)):
            level, view = divmod(i, self.views)
            scores, places = bank.peaks(features)
            size = np.array(bank.shape[1:3])
            last = features.shape[:2] - size
            corner = np.where([view & 2, view & 1], last - places[:, 1:], places[:, 1:]) + 1
            corners = np.stack([corner, corner + size], axis=1)[..., :: -1 if view & 4 else 1]
            better = scores > best[level]
            boxes[level, better] = (corners * cell / SCALES[level])[better, :, ::-1].reshape(-1, 4)
            best[level, better] = scores[better]
        return boxes
