"""Made-up background with nothing in it, which training images seldom show.

Without it, a detector of smooth objects finds them in an empty picture or in letterbox bars.
"""

import io
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from .._typing import Array
from ..detection.detector import Detector
from ..detection.grammar import Grammar
from ..detection.search import Search
from ..images import as_image, spread
from .data import TrainingData

_BARS = (114, 0, 255, 128)  # the usual greys of padding
_GREYS = (200, 205, 114, 0, 40, 255)
_NOISE = (0, 1, 0, 3, 1, 8, 0, 2)  # grey levels
_JPEG_QUALITY = 75


class Blank(NamedTuple):
    pixels: Array
    content: Array | None = None
    """In a letterboxed picture, the box that shows part of a training image."""

    def is_empty(self, boxes: Array) -> Array:
        """Which boxes are centred on nothing, and are therefore background for every class."""
        if self.content is None:
            return np.ones(len(boxes), bool)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        return ((centres < self.content[:2]) | (centres > self.content[2:])).any(axis=1)


def blank_backgrounds(data: TrainingData, side: int, shrink: float = 1) -> list[Blank]:
    """Flat pictures of this side, with and without noise, and some letterboxed ones.

    Those show a corner of a training image, made `shrink` times smaller, beside two bars.
    """
    rng = data.rng("blanks")
    samples = [Image.fromarray(as_image(image)) for image in spread(data.images, len(_BARS))]
    usual = np.median([np.asarray(picture.resize((8, 8))) for picture in samples], axis=(0, 1, 2))
    greys = np.outer(_GREYS, np.ones(3))
    colours = np.vstack([usual, usual, usual, greys, rng.uniform(30, 225, (3, 3))])
    blanks = [
        Blank(_flat(side, colour, _NOISE[i % len(_NOISE)], i % 3 == 1, rng))
        for i, colour in enumerate(colours)
    ]
    for i, picture in enumerate(samples):
        blanks.append(_letterboxed(picture, side, shrink, _BARS[i], last_corner=i % 2 == 1))
    return blanks


def highest_blank_score(grammar: Grammar, blanks: Iterable[Blank]) -> float:
    """In the flat pictures, at any size. It is at least the class's low threshold."""
    # A flat picture is as flat when shrunk, and this keeps a small one large enough to search.
    pyramid = replace(grammar.pyramid, zoom=max(grammar.pyramid.zoom, 1))
    detector = Detector([replace(grammar, pyramid=pyramid, search=Search())])
    low = grammar.low_threshold
    flat = (blank.pixels for blank in blanks if blank.content is None)
    found = (detector.search(pixels, low, min_size=0, max_size=1e9, limit=1) for pixels in flat)
    return max(float(own.scores.max(initial=low)) for own in found)


def _flat(side: int, colour: Array, noise: float, jpeg: bool, rng: np.random.Generator) -> Array:
    pixels = (colour + rng.normal(0, noise, (side, side, 3))).round().clip(0, 255).astype(np.uint8)
    if not jpeg:
        return pixels
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=_JPEG_QUALITY)
    return np.asarray(Image.open(file))


def _letterboxed(
    picture: Image.Image, side: int, shrink: float, grey: int, last_corner: bool
) -> Blank:
    extent = np.minimum(picture.size, side * shrink)
    start = (picture.size - extent) * last_corner
    size = np.ceil(extent / shrink).astype(int)
    corner = picture.resize(size.tolist(), box=(*start, *np.minimum(start + extent, picture.size)))
    before, after = (0, side // 2) if last_corner else (side // 2, 0)
    pixels = np.pad(np.asarray(corner), [(before, after)] * 2 + [(0, 0)], constant_values=grey)
    return Blank(pixels, np.append([0, 0], size) + before)
