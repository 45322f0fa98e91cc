"""Arrays of any number type become 8-bit RGB."""

import numpy as np

from .. import _core
from .._typing import Array
from .levels import choose_scale

_EXTREME = 1e38


def check_size(rows: int, cols: int, advice: str = "") -> None:
    if rows == 0 or cols == 0:
        raise ValueError(f"the image is empty: {cols} x {rows} pixels")
    if rows * cols > _core.MAX_PIXELS:
        raise ValueError(
            f"{cols} x {rows} pixels is past the limit of {_core.MAX_PIXELS:,}{advice}"
        )


def from_array(pixels: Array, depth: int | None = None, from_file: bool = False) -> Array:
    """Uint8 (H, W, 3) with contiguous rows. The options are those of `choose_scale`."""
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim == 3 and pixels.shape[2] > 4 and pixels.shape[0] in (1, 2, 3, 4):
        raise ValueError(
            f"an image of shape {pixels.shape} has its channels first; "
            "pass (height, width, channels), for example with transpose(1, 2, 0)"
        )
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4:
        raise ValueError(
            f"an image has shape (height, width) or (height, width, 1 to 4), got {pixels.shape}"
        )
    check_size(*pixels.shape[:2])
    colours = pixels[..., : colour_bands(pixels.shape[2])]
    return as_rgb(choose_scale(colours, depth, from_file)(colours))


def colour_bands(count: int) -> int:
    """How many of the first bands make the picture. The others are alpha or infrared."""
    return 3 if count >= 3 else 1


def as_rgb(pixels: Array) -> Array:
    """Bytes of one or three bands, as three with contiguous rows."""
    if pixels.shape[2] == 1:
        return np.repeat(pixels, 3, axis=2)
    packed = pixels.strides[1:] == (3, 1) and abs(pixels.strides[0]) >= 3 * pixels.shape[1]
    return pixels if packed else np.ascontiguousarray(pixels)


def is_no_data(samples: Array, mark: float) -> Array:
    """Which samples hold a raster's mark for missing data."""
    if samples.dtype.kind != "f":
        return samples == mark
    # The lowest or highest float is a usual mark, which writers round in many ways.
    extreme = ~(np.abs(samples) < np.float32(_EXTREME))
    return extreme | (samples == mark) if abs(mark) < _EXTREME else extreme
