"""Arrays of any number type become 8-bit RGB."""

import numpy as np

from .. import _core
from .._typing import Array

_DEEPEST_SENSOR = 14  # bits; data that needs more fills its 16
_OVERSHOOT = 1.5  # times white: as far as resampling goes
_FEW_LEVELS = 32  # of 255


def check_size(rows: int, cols: int) -> None:
    if rows == 0 or cols == 0:
        raise ValueError(f"the image is empty: {cols} x {rows} pixels")
    if rows * cols > _core.MAX_PIXELS:
        raise ValueError(f"{cols} x {rows} pixels is past the limit of {_core.MAX_PIXELS:,}")


def from_array(pixels: Array, depth: int | None = None) -> Array:
    """Uint8 (H, W, 3) with contiguous rows. `depth` is the bits of data that a file declares."""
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
    pixels = _to_bytes(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1], depth)
    if pixels.shape[2] == 1:
        return np.repeat(pixels, 3, axis=2)
    packed = pixels.strides[1:] == (3, 1) and abs(pixels.strides[0]) >= 3 * pixels.shape[1]
    return pixels if packed else np.ascontiguousarray(pixels)


def narrowed(samples: Array) -> Array:
    """As uint16 if that is their range: files often keep such data in a wider type."""
    if samples.dtype.itemsize <= 2 or not samples.min() >= 0:
        return samples
    past_bytes = 255 * _OVERSHOOT if samples.dtype.kind == "f" else 255
    if not past_bytes < samples.max() < 1 << 16 or _mostly_below_one(samples):
        return samples
    return samples.astype(np.uint16)


def _to_bytes(pixels: Array, depth: int | None) -> Array:
    if pixels.dtype == np.uint8:
        return pixels * np.uint8(255 // (2**depth - 1)) if depth and depth < 8 else pixels
    if pixels.dtype == bool:
        return pixels * np.uint8(255)
    if pixels.dtype.kind == "f":
        return _from_floats(pixels)
    if pixels.dtype.kind in "iu":
        return _from_integers(pixels, depth)
    raise ValueError(f"an image holds real numbers, got {pixels.dtype}")


def _from_integers(pixels: Array, depth: int | None) -> Array:
    low, high = int(pixels.min()), int(pixels.max())
    if low < 0 or (high > 255 and pixels.dtype.itemsize > 2):
        raise ValueError(
            f"{pixels.dtype} pixels must lie in 0..255, got {low}..{high}; "
            "pass pictures of up to 16 bits as uint16"
        )
    needed = max(high.bit_length(), 8)
    if depth is None or not needed <= depth < 16:
        # Multiples of 257 are bytes that were widened to the full range, however dark.
        full = needed > _DEEPEST_SENSOR or (needed > 8 and not (pixels % 257).any())
        depth = 16 if full else needed
    return (pixels >> (depth - 8)).astype(np.uint8)


def _from_floats(pixels: Array) -> Array:
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("the image holds NaN or infinity")
    white = 1.0 if high <= _OVERSHOOT else 255.0
    # Resampling overshoots in proportion to the contrast; standardising goes much further.
    if low < -0.5 * min(white, max(high, 0.01)) or high > _OVERSHOOT * white:
        raise ValueError(
            f"float pixels must lie in the range 0..1 or 0..255, got {low:g}..{high:g}; "
            "undo any normalisation"
        )
    if white > 1 and _mostly_below_one(pixels):
        raise ValueError(
            f"most float pixels lie in 0..1, but their range is {low:g}..{high:g}; "
            "clip them to 0..1, or convert the picture to uint8"
        )
    levels = np.multiply(pixels, 255 / white, dtype=np.float32)
    brightest = high * 255 / white
    if max(low, 0) < high and brightest < _FEW_LEVELS and not _are_levels(levels, brightest):
        levels = np.divide(pixels, high, dtype=np.float32) * 255
    return np.rint(levels, out=levels).clip(0, 255, out=levels).astype(np.uint8)


def _mostly_below_one(pixels: Array) -> bool:
    """Whether rounding to whole numbers would erase most of what is not black."""
    bright = pixels > _OVERSHOOT
    faint = ~bright & (np.abs(pixels) > 0.02) & (pixels != 1)
    return bool(np.count_nonzero(faint) > 2 * np.count_nonzero(bright))


def _are_levels(levels: Array, brightest: float) -> bool:
    """Whether rounding loses nothing, as in a dark 8-bit picture that was turned into floats."""
    return bool(np.abs(levels - np.rint(levels)).max() < 0.004 * brightest)
