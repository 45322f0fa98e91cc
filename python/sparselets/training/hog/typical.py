"""What windows of the training images look like in general, whatever the class."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..._typing import Array, ImageLike
from ...compression.detector.compress import why_scarce
from ...compression.detector.patches import OVERHANG
from ...detection.filters import DetectorBank
from ...features import Features, PyramidSpec, flipped, padded
from ...images import spread
from ...learn.samples import Moments, Samples, measure, random_patches
from ..pictures import map_numbered
from .mixture import CELL, FEATURES
from .objects import plain_hog

_IMAGES, _SIDE = 24, 640  # of which the background is sampled
_PYRAMID = PyramidSpec(FEATURES, CELL, 1)


class TypicalWindows:
    def __init__(self, images: Sequence[ImageLike]) -> None:
        def crop(_: int, pixels: Array) -> Array:
            step = -(-max(pixels.shape[:2]) // (2 * _SIDE))
            return pixels[::step, ::step][:_SIDE, :_SIDE].copy()

        self._crops = list(map_numbered(crop, images, spread(range(len(images)), _IMAGES)))
        self._maps = list(map(plain_hog, self._crops))
        self._moments: dict[tuple[int, ...], Moments] = {}

    def sample(self, shape: Sequence[int], count: int, rng: np.random.Generator) -> Array:
        """(n, rows, cols, 32), with their mirror images. Small images get blank cells."""
        short = [np.subtract(shape[:2], cells.shape[:2]).clip(-4) + 4 for cells in self._maps]
        maps = [
            np.pad(m, [(0, r), (0, c), (0, 0)]) for m, (r, c) in zip(self._maps, short, strict=True)
        ]
        windows = random_patches(maps, shape[:2], count // 2, rng).reshape(-1, *shape)
        return np.concatenate([windows, flipped(windows, Features.HOG)])

    @cached_property
    def scarce(self) -> bool:
        """Whether the images are too few, too small or too alike to stand for others."""
        return bool(why_scarce(Samples(self._crops, _PYRAMID.levels)))

    def moments(self, _: DetectorBank, shape: tuple[int, ...]) -> Moments:
        """Of the patches of this shape at all scales. They serve every bank of every class."""
        if shape not in self._moments:
            self._moments[shape] = measure(Samples(self._crops, _padded_levels), shape, seed=0)
        return self._moments[shape]


def _padded_levels(pixels: Array) -> list[Array]:
    return [padded(level, FEATURES, OVERHANG) for level in _PYRAMID.levels(pixels)]
