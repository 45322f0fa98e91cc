"""Checks for the numbers in foreign model files."""

from typing import Any

import numpy as np

from .._typing import Array

_LARGEST = 1e9


def reals(value: Any, what: str, count: int | None = None) -> Array:
    """A flat float64 array, in MATLAB's column-major order."""
    try:
        array = np.asarray(value)
        if array.dtype.kind not in "biufU":
            raise TypeError
        array = array.astype(np.float64).ravel(order="F")
    except (TypeError, ValueError):
        raise ValueError(f"{what} is not numeric") from None
    if count is not None and array.size != count:
        raise ValueError(f"{what} has {array.size} numbers, expected {count}")
    if not (np.abs(array) <= _LARGEST).all():
        raise ValueError(f"{what} holds NaN, infinity or a number beyond {_LARGEST:g}")
    return array


def integers(value: Any, what: str, count: int | None = None) -> list[int]:
    array = reals(value, what, count)
    if (array != np.rint(array)).any():
        raise ValueError(f"{what} must hold whole numbers")
    return [int(number) for number in array]
