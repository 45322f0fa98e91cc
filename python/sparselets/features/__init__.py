"""How pixels become maps: HOG, equal to that of voc-release4, and any other kind."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._typing import Array, ImageLike
from ..images import as_image
from .kinds import AnyFeatures, FeatureKind, Features, as_features

__all__ = [
    "HOG_CHANNELS",
    "AnyFeatures",
    "FeatureKind",
    "Features",
    "Pyramid",
    "PyramidSpec",
    "flipped",
    "hog",
    "hog_pyramid",
    "padded",
]

HOG_CHANNELS = Features.HOG.channels


class Pyramid(list[Array]):
    """Unpadded feature maps, finest first.

    A cell of level i spans `strides[i]` pixels of the image, which is `cell_size / scales[i]`. Its
    first cell starts `origins[i]` pixels from the top and from the left.
    """

    def __init__(
        self,
        levels: Iterable[Array],
        scales: Iterable[float],
        origins: Iterable[float],
        cell_size: int,
    ) -> None:
        super().__init__(levels)
        self.scales = np.array(list(scales))
        self.strides = cell_size / self.scales
        self.origins = np.array(list(origins))

    def __repr__(self) -> str:
        sizes = f", {self[0].shape} to {self[-1].shape}" if self else ""
        return f"Pyramid({len(self)} levels{sizes})"


@dataclass(frozen=True)
class PyramidSpec:
    """How a detector sees an image."""

    features: AnyFeatures = Features.HOG
    cell_size: int = 8
    """In pixels. A `FeatureKind` has a stride of its own instead."""
    levels_per_octave: int = 10
    extra_octave: bool = False
    """Of cells a quarter the size, before the octave of half-size ones."""
    zoom: float = 1.0
    """By which the image is enlarged first."""
    min_rows: int = 0
    """Where dlib's pyramid ends: the smallest image of a level."""
    min_cols: int = 0
    max_levels: int = 0
    """If not 0, the most levels of dlib's features or of a `FeatureKind`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", as_features(self.features))

    def levels(self, image: ImageLike) -> Pyramid:
        settings: dict[str, Any] = vars(self) | {"features": self.features.native}
        return Pyramid(*_core.pyramid_levels(as_image(image), **settings), self.cell_size)


def flipped(cells: Array, features: AnyFeatures, across: bool = True, down: bool = False) -> Array:
    """The (..., rows, cols, channels) features, or filters, of a mirror image."""
    order = features.native.flipped_channels(across, down)
    if not order:
        raise ValueError(f"the features {features.name!r} cannot be flipped; flip the pixels")
    turned = cells[..., :: -1 if down else 1, :: -1 if across else 1, :]
    return turned[..., order]


def padded(cells: Array, features: AnyFeatures, width: int) -> Array:
    """A map with `width` cells on each side of what a detector sees beyond the image."""
    out = np.empty(np.add(cells.shape, (2 * width, 2 * width, 0)), np.float32)
    out[:] = features.native.padding
    out[width:-width, width:-width] = cells
    return out


def hog(image: ImageLike, cell_size: int = 8) -> Array:
    """float32 (rows, cols, 32) features. The outermost cells of the image are left out."""
    return _core.hog(as_image(image), cell_size)


def hog_pyramid(image: ImageLike, cell_size: int = 8, levels_per_octave: int = 10) -> Pyramid:
    """HOG at every scale down to five cells. The first octave uses cells of half the size."""
    return PyramidSpec(Features.HOG, cell_size, levels_per_octave).levels(image)
