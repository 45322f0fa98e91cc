"""From a picture to its feature maps and its part descriptor."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from .. import _core
from .._typing import Array, ImageLike
from ..banks import Bank
from ..images import as_image

CHANNELS = 36
"""31 of HOG and 5 of colour."""
PLAIN_CHANNELS = 32
SCALES = (1.0, 184 / 256, 0.5, 88 / 256)
PART_CELLS = 6

_CELL = 8
_MAX_ASPECT = 4


@dataclass(frozen=True)
class Describer:
    size: int
    """Every picture is resized to the area of a square with this side."""
    views: int = 1
    grid: int = 1
    channels: int = CHANNELS

    def __post_init__(self) -> None:
        if not 64 <= self.size <= 2048:
            raise ValueError(f"image_size must be from 64 to 2048, got {self.size}")
        if self.views not in (1, 2, 8):
            raise ValueError(f"views must be 1, 2 or 8, got {self.views}")
        if not 1 <= self.grid <= 4:
            raise ValueError(f"grid must be from 1 to 4, got {self.grid}")
        if self.channels not in (CHANNELS, PLAIN_CHANNELS):
            raise ValueError(
                f"a scene bank has {CHANNELS} channels (HOG and colour) or {PLAIN_CHANNELS} "
                f"(HOG), got {self.channels}"
            )

    @property
    def regions(self) -> int:
        """Descriptor values per filter and level: the whole picture, then any grid cells."""
        return 1 + (self.grid > 1) * self.grid**2

    def pixels(self, image: ImageLike) -> Array:
        pixels = as_image(image)
        rows, cols = pixels.shape[:2]
        stretch = np.sqrt(np.clip(cols / rows, 1 / _MAX_ASPECT, _MAX_ASPECT))
        target = round(self.size * stretch), round(self.size / stretch)
        if np.allclose((cols, rows), target, rtol=0.02):
            return pixels
        return np.asarray(Image.fromarray(pixels).resize(target, Image.Resampling.BICUBIC))

    def maps(self, image: ImageLike) -> list[Array]:
        """A map for each level and view, by level."""
        return _core.scene_features(self.pixels(image), SCALES, self.views, self.channels)

    def describe(self, bank: Bank, image: ImageLike) -> Array:
        """(levels, regions, filters) best responses; NaN on a level that the filters do not fit."""
        best = _core.describe_scene(bank._native, self.pixels(image), SCALES, self.views, self.grid)
        cells = best.reshape(len(SCALES), len(bank), -1).transpose(0, 2, 1)
        if self.grid > 1:
            cells = np.concatenate([cells.max(axis=1, keepdims=True), cells], axis=1)
        return np.where(np.isfinite(cells), cells, np.float32("nan"))

    def locate(self, bank: Bank, image: ImageLike) -> Array:
        """(levels, filters, 4): the box in the picture of each filter's best response."""
        pixels = as_image(image)
        stretch = np.divide(pixels.shape[:2], self.pixels(pixels).shape[:2])
        boxes = np.zeros((len(SCALES), len(bank), 4))
        best = np.full(boxes.shape[:2], -np.inf)
        for i, features in enumerate(self.maps(pixels)):
            level, view = divmod(i, self.views)
            responses = bank.correlate(features)
            if not responses.size:
                continue
            responses = responses[:, :: -1 if view & 2 else 1, :: -1 if view & 1 else 1]
            size = bank.shape[1:3]
            if view & 4:
                responses, size = responses.transpose(0, 2, 1), size[::-1]
            flat = responses.reshape(len(bank), -1)
            corner = np.column_stack(np.divmod(flat.argmax(axis=1), responses.shape[2])) + 1
            corners = np.stack([corner, corner + size], axis=1) * stretch * _CELL / SCALES[level]
            better = flat.max(axis=1) > best[level]
            boxes[level, better] = corners[better, :, ::-1].reshape(-1, 4)
            best[level, better] = flat.max(axis=1)[better]
        return boxes
