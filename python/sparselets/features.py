"""HOG features, equal to those of voc-release4."""

from collections.abc import Iterable

import numpy as np

from . import _core
from ._typing import Array, ImageLike
from .images import as_image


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


def hog(image: ImageLike, cell_size: int = 8) -> Array:
    """float32 (rows, cols, 32) features. The outermost cells of the image are left out."""
    return _core.hog(as_image(image), cell_size)


def hog_pyramid(image: ImageLike, cell_size: int = 8, levels_per_octave: int = 10) -> Pyramid:
    """HOG at every scale down to five cells. The first octave uses cells of half the size."""
    return Pyramid(*_core.hog_pyramid(as_image(image), cell_size, levels_per_octave))
