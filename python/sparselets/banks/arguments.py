"""Turns what users hand to a bank into the arrays that the core reads."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .. import _core
from .._typing import Array


def real_array(value: Any, what: str) -> Array:
    if _is_masked(value):
        raise ValueError(
            f"{what} hold masked values, and a bank has no masks. sparselets.Matcher(template, "
            "mask) matches a masked template; .filled(0) makes the masked values plain zeros"
        )
    if hasattr(value, "detach"):
        value = value.detach()
        # NumPy has no bfloat16 or 8-bit floats.
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{what} must be real numbers, got {array.dtype}")
    return array


def _is_masked(value: Any) -> bool:
    """NumPy would drop the masks in silence, those of a list's items too."""
    if isinstance(value, list | tuple):
        return any(map(_is_masked, value))
    return hasattr(value, "mask") and np.ma.is_masked(value)


def filter_array(value: Any, what: str) -> Array:
    """A float32 (count, rows, cols, channels) copy. The size is checked before it is made."""
    if isinstance(value, Sequence) and len(sizes := sorted(set(map(np.shape, value)))) > 1:
        raise ValueError(
            f"{what} have several sizes, such as {sizes[0]} and {sizes[-1]}, and a bank's filters "
            "share one. Make a bank for each size, or a sparselets.Matcher for each template"
        )
    array = value if hasattr(value, "shape") else real_array(value, what)
    shape = tuple(array.shape)
    if len(shape) not in (3, 4):
        raise ValueError(
            f"{what} must have shape (count, rows, cols, channels) or (count, rows, cols), "
            f"got {shape}"
        )
    shape = (*shape, 1)[:4]
    _core.check_bank_shape(shape)
    return np.array(real_array(array, what), np.float32, order="C").reshape(shape)


def bias_array(value: Any, count: int) -> Array:
    bias = np.zeros(count) if value is None else real_array(value, "bias")
    if bias.shape != (count,):
        raise ValueError(f"bias must have shape ({count},), one per filter, got {bias.shape}")
    return bias.astype(np.float32)


def maps_and_batches(features: Any) -> list[Array]:
    """One or a sequence of them as float32 with contiguous rows, copied only if need be."""
    items = []
    for item in features if isinstance(features, Sequence) else [features]:
        array = real_array(item, "features")
        if array.ndim == 2:
            array = array[..., None]
        if array.ndim not in (3, 4):
            raise ValueError(
                "features have shape (rows, cols, channels), (rows, cols) or "
                f"(batch, rows, cols, channels), got {array.shape}"
            )
        flags = array.flags
        packed = flags.c_contiguous or array[(slice(1),) * (array.ndim - 2)].flags.c_contiguous
        usable = array.dtype == np.float32 and flags.aligned and packed
        items.append(array if usable else np.array(array, np.float32, order="C"))
    return items


def feature_maps(features: Any) -> list[Array]:
    """The same, with each batch taken apart into (rows, cols, channels) maps."""
    return [m for item in maps_and_batches(features) for m in (item if item.ndim == 4 else [item])]


def check_channels(features: Sequence[int], filters: Sequence[int]) -> None:
    """Given two shapes, names the likely cause if their channel counts differ."""
    if features[-1] == filters[-1]:
        return
    permute_weights = "pass weights.permute(0, 2, 3, 1) to the bank"
    permute_features = f"pass features.permute{(1, 2, 0) if len(features) == 3 else (0, 2, 3, 1)}"
    hints = []
    if features[-1] == filters[1]:
        hints.append(f"If the weights are in torch's order, {permute_weights}")
    if features[-3] == filters[-1]:
        hints.append(f"If the features are in torch's order, {permute_features}")
    if features[-3] == filters[1] and not hints:
        hints.append(f"If both are in torch's order, {permute_weights} and {permute_features}")
    if features[-1] == 1 and not hints:
        hints.append("A map has shape (rows, cols, channels)")
    if filters[-1] == 1 and len(features) == 3:
        hints.append("Grey images are (rows, cols), and a batch of them (batch, rows, cols, 1)")
    fault = (
        f"features of shape {tuple(features)} and filters of shape {tuple(filters)} have "
        "different channel counts"
    )
    raise ValueError(". ".join([fault, *hints]))


def padding_pair(padding: Any) -> tuple[int, int]:
    pair = tuple(padding) if isinstance(padding, tuple | list) else (padding, padding)
    fits = [isinstance(n, int | Integral) and 0 <= int(n) <= _core.MAX_PADDING for n in pair]
    if fits != [True, True]:
        raise ValueError(
            f"padding is a whole number from 0 to {_core.MAX_PADDING}, or one each for rows and "
            f"columns; got {padding!r}"
        )
    return int(pair[0]), int(pair[1])
