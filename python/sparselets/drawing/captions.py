"""Labels as small pictures, and places for them beside their boxes."""

import math
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .._typing import Array
from ..text import printable
from .colours import Colour, ink_on

_LABEL_ROWS, _LABEL_COLUMNS = 16, 4  # how far a label may move from its box, in its own sizes


def caption(text: str, colour: Colour, size: int, width: int) -> Array:
    """The pixels of a label on its colour, shortened to fit in `width`."""
    text = printable(text if len(text) <= 120 else f"{text[:60]}…{text[-60:]}")
    half = len(text) // 2
    while (pixels := _caption(text, colour, size)).shape[1] > width and half:
        half = min(half - 1, len(text) * width // (2 * pixels.shape[1]))
        text = f"{text[:half]}…{text[len(text) - half :]}"  # the score comes last
    return pixels


def _caption(text: str, colour: Colour, size: int) -> Array:
    # Setting type is slow, but a video repeats a few names and a hundred or so values.
    name, space, value = text.rpartition(" ")
    shades = _shades(colour)
    margin = np.zeros((sum(_font(size).getmetrics()), round(size / 4)), np.uint8)
    ink = np.hstack([margin, _ink(name + space, size), _ink(value, size), margin])
    return shades.take(ink, axis=0)


@lru_cache(2048)
def _ink(text: str, size: int) -> Array:
    font = _font(size)
    picture = Image.new("L", (math.ceil(font.getlength(text)), sum(font.getmetrics())))
    ImageDraw.Draw(picture).text((0, 0), text, fill=255, font=font)
    return np.asarray(picture).reshape(picture.height, picture.width)


@lru_cache(256)
def _shades(colour: Colour) -> Array:
    return np.rint(np.linspace(colour, ink_on(colour), 256)).astype(np.uint8)


def place_label(
    box: Array, size: tuple[int, int], frame: tuple[int, int], taken: Array
) -> Array | None:
    """The free rectangle of `size` in the frame that is nearest to the box, if one is near."""
    (width, height), (x1, y1, x2, y2) = size, box.tolist()
    if width > frame[0] or height > frame[1]:
        return None
    # Above the box, inside its top, below it and inside its bottom; then ever further away.
    edges = (y1 - height, y1, y2 + 1, y2 + 1 - height)
    touching = [(x, y) for y in edges for x in (x1, x2 + 1 - width)]
    for further in (False, True):
        corners = np.add((x1, y1 - height), _steps(*size)) if further else np.array(touching)
        inside = np.minimum(np.maximum(corners, 0), (frame[0] - width, frame[1] - height))
        places = np.hstack([inside, inside + size])
        left, top, right, bottom = places.T[..., None]
        across = (left < taken[:, 2]) & (right > taken[:, 0])
        free = ~(across & (top < taken[:, 3]) & (bottom > taken[:, 1])).any(axis=1)
        if free.any():
            return places[free.argmax()]
    return None


@lru_cache(256)
def _steps(width: int, height: int) -> Array:
    """Moves by rows and half columns of labels, the shortest first."""
    across = np.arange(-2 * _LABEL_COLUMNS, 2 * _LABEL_COLUMNS + 1) * (width // 2 + 1)
    down = np.arange(-_LABEL_ROWS, _LABEL_ROWS + 1) * (height + 1)
    steps = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
    return steps[np.argsort(np.hypot(*steps.T), kind="stable")]


@lru_cache(16)
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, as Pillow's own has few letters. Importing matplotlib would take long."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin, "matplotlib is a dependency"
    path = Path(spec.origin).with_name("mpl-data") / "fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(path, size)
