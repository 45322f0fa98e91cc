"""The orientation tag of EXIF and TIFF."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from .._typing import Array

TAG = 274

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Header(NamedTuple):
    """A picture as its file stores it."""

    rows: int
    cols: int
    orientation: int

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.cols, self.rows) if self.orientation > 4 else (self.rows, self.cols)


def parse(value: Any) -> int:
    """1 to 8, whichever type the writer gave the tag; 1, upright, if it is none of them."""
    if isinstance(value, tuple | bytes | str):
        value = value[0] if value else 1
    try:
        number = int(value)
    except (TypeError, ValueError, ArithmeticError):
        return 1
    return number if 1 <= number <= 8 else 1


def of_picture(picture: Image.Image) -> int:
    try:
        # PNG's own method would decode the pixels.
        return parse(Image.Image.getexif(picture).get(TAG))
    except Exception:  # damaged metadata raises many kinds, and the pixels are still good
        return 1


def upright(pixels: Array, orientation: int) -> Array:
    """Turns uint8 RGB. Pillow does that several times as fast as NumPy."""
    if orientation == 1:
        return pixels
    return np.array(Image.fromarray(pixels).transpose(_TURNS[orientation]))
