"""Chooses how samples of any number type map to the 256 levels of a byte."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._typing import Array

Scale = Callable[[Array], Array]
"""Turns samples into uint8. What lies outside its range becomes black or white."""

_DEEPEST_SENSOR = 14  # bits; data that needs more fills its 16
_OVERSHOOT = 1.5  # times white: as far as resampling goes
_UNDERSHOOT = 1 / 32  # of the brightest sample: as far below zero as a sensor's noise goes
_FEW_LEVELS = 32  # of 255
_FEW_PIXELS = 0.005  # of a picture
_HOT_RATIO = 1.25  # hot pixels are at least this much brighter than all others
_BLOCK, _MOST_HOT_IN_BLOCK = 8, 36  # pixels; a denser patch is a bright object


def choose_scale(samples: Array, depth: int | None = None, from_file: bool = False) -> Scale:
    """The scale for samples of shape (H, W, bands), by the rules of docs/images.md.

    `depth` is the bits of data that a file declares. Files often keep 16-bit data in a wider
    type, which in an array is more likely a mistake.
    """
    if samples.dtype == np.uint8:
        return partial(_times, 255 // (2**depth - 1)) if depth and depth < 8 else np.asarray
    if samples.dtype == bool:
        return partial(_times, 255)
    if samples.dtype.kind not in "iuf":
        raise ValueError(f"an image holds real numbers, got {samples.dtype}")
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("the image holds NaN or infinity")
    is_float = samples.dtype.kind == "f"
    fits = high < 1 << 16 and _is_unsigned(samples, low, high)
    if is_float and not (
        from_file and fits and high > 255 * _OVERSHOOT and not _mostly_below_one(samples)
    ):
        return partial(_rounded, _white(samples, low, high))
    if not fits or (high > 255 and samples.dtype.itemsize > 2 and not from_file):
        raise ValueError(
            f"{samples.dtype} pixels must lie in 0..255, got {low:.0f}..{high:.0f}; "
            "pass pictures of up to 16 bits as uint16"
        )
    return partial(_top_byte, _depth(_as_uint16(samples), int(high), depth))


def _times(factor: int, samples: Array) -> Array:
    return samples * np.uint8(factor)


def _top_byte(depth: int, samples: Array) -> Array:
    shifted = _as_uint16(samples) >> (depth - 8)
    return shifted.clip(0, 255, out=shifted).astype(np.uint8)


def _rounded(white: float, samples: Array) -> Array:
    levels = np.divide(samples, white, dtype=np.result_type(samples.dtype, np.float32))
    levels *= 255
    return np.rint(levels, out=levels).clip(0, 255, out=levels).astype(np.uint8)


def _as_uint16(samples: Array) -> Array:
    if samples.dtype != np.uint16:
        samples = samples.clip(0, 0xFFFF if samples.dtype.itemsize > 2 else None)
    return samples.astype(np.uint16, copy=False)


def _is_unsigned(samples: Array, low: float, high: float) -> bool:
    """Whether all that lies below zero is noise or a few dead pixels."""
    if low >= -_UNDERSHOOT * max(high, 0):
        return True
    return bool(np.count_nonzero(samples < -_UNDERSHOOT * high) <= _FEW_PIXELS * samples.size)


def _depth(samples: Array, high: int, declared: int | None) -> int:
    usual = _brightest_usual(samples, high)
    needed = max(usual.bit_length(), 8)
    if declared is not None and needed <= declared < 16:
        return declared
    if needed > _DEEPEST_SENSOR:
        return 16
    # Multiples of 257 are bytes that were widened to the full range, however dark.
    widened = needed > 8 and usual % 257 == 0 and not (samples[samples <= usual] % 257).any()
    return 16 if widened else needed


def _brightest_usual(samples: Array, high: int) -> int:
    """The brightest sample that is no hot pixel: those are few, scattered and far brighter."""
    few = int(_FEW_PIXELS * samples.size)
    if high < 256 or np.count_nonzero(samples >= 1 << (high.bit_length() - 1)) > few:
        return high
    top = np.unique(np.partition(samples, -few - 1, axis=None)[-few - 1 :])
    for level in top[:-1][(top[1:] > _HOT_RATIO * top[:-1]) & (top[:-1] > 0)]:
        rows, cols = np.nonzero((samples > level).any(axis=2))
        blocks = rows // _BLOCK * samples.shape[1] + cols // _BLOCK
        if np.unique_counts(blocks).counts.max() <= _MOST_HOT_IN_BLOCK:
            return int(level)
    return high


def _white(samples: Array, low: float, high: float) -> float:
    """The value of white in a picture of floats."""
    white = 1.0 if high <= _OVERSHOOT else 255.0
    # Resampling overshoots in proportion to the contrast; standardising goes much further.
    if low < -0.5 * min(white, max(high, 0.01)) or high > _OVERSHOOT * white:
        raise ValueError(
            f"float pixels must lie in the range 0..1 or 0..255, got {low:g}..{high:g}; "
            "undo any normalisation"
        )
    if white > 1 and _mostly_below_one(samples):
        raise ValueError(
            f"most float pixels lie in 0..1, but their range is {low:g}..{high:g}; "
            "clip them to 0..1, or convert the picture to uint8"
        )
    brightest = high * 255 / white
    is_dark = max(low, 0) < high and brightest < _FEW_LEVELS
    return high if is_dark and not _are_levels(samples, white, brightest) else white


def _mostly_below_one(samples: Array) -> bool:
    """Whether rounding to whole numbers would erase most of what is not black."""
    bright = samples > _OVERSHOOT
    faint = ~bright & (np.abs(samples) > 0.02) & (samples != 1)
    return bool(np.count_nonzero(faint) > 2 * np.count_nonzero(bright))


def _are_levels(samples: Array, white: float, brightest: float) -> bool:
    """Whether rounding loses nothing, as in a dark 8-bit picture that was turned into floats."""
    levels = np.multiply(samples, 255 / white, dtype=np.float32)
    return bool(np.abs(levels - np.rint(levels)).max() < 0.004 * brightest)
