"""What is kept of a labelled image to recognise its near-duplicates.

Places are shares of an image's width and height, measured from its centre.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from .._typing import Array
from ..boxes import areas
from ..detection.annotation import Annotation

PATCH = 10  # pixels a side
SIDE = 48  # of the backdrop
OBJECTS = 12  # the largest ones get patches
_PLAIN = 0.5  # grey levels of detail, under which a backdrop cannot tell scenes apart
_FLAT = 2.5  # grey levels
LEAST_BACKDROP = 0.08 * SIDE**2  # pixels


def pixel_centres(side: int) -> Array:
    """The x and y of each pixel's centre, row by row."""
    return (np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) / side - 0.5


# The corners of a patch count less, since they change most when a copy is turned or cropped.
_WINDOW = np.cos(np.pi * pixel_centres(PATCH)).prod(axis=1).astype(np.float32)


class Sketch(NamedTuple):
    """A patch is a tiny grey picture as a vector. The product of two is their correlation."""

    pixel_size: Array
    """The width and height of one of the image's pixels."""
    whole: Array
    """A patch of the whole image."""
    backdrop: Array
    """The fine detail around the objects; NaN on them."""
    plain: bool
    centres: Array
    """Of all the objects, largest first."""
    sides: Array
    labels: Array
    looks: Array
    """A patch of each of the largest objects."""
    surroundings: Array
    """The same, of twice the width and height."""


def sketch(pixels: Array, truth: Annotation) -> Sketch:
    grey = Image.fromarray(pixels).convert("L")
    size = np.array(grey.size)
    thumbnail = grey.resize((SIDE, SIDE), Image.Resampling.BOX)
    shade = int(np.asarray(thumbnail).mean())

    def patches(regions: Array) -> Array:
        fine = (4 * PATCH, 4 * PATCH)
        cut = [
            grey.transform(fine, Image.Transform.EXTENT, region, fillcolor=shade).reduce(4)
            for region in regions.tolist()
        ]
        return _normalised(np.array(cut, np.float32).reshape(-1, PATCH**2))

    order = np.argsort(-areas(truth.boxes), kind="stable")
    boxes = truth.boxes[order]
    centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    reach = np.hstack([-sides, sides])[:OBJECTS]
    backdrop = _backdrop(np.asarray(thumbnail, float), boxes / np.tile(size, 2))
    detail = backdrop[~np.isnan(backdrop)]
    spread = float(np.abs(detail).mean()) if len(detail) >= LEAST_BACKDROP else 0.0
    whole = np.asarray(thumbnail.resize((PATCH, PATCH), Image.Resampling.BOX), np.float32)
    return Sketch(
        pixel_size=1 / size,
        whole=_normalised(whole.ravel()),
        # A few strong edges must not outweigh the rest.
        backdrop=np.tanh(backdrop / max(spread, _PLAIN)).astype(np.float16),
        plain=spread < _PLAIN,
        centres=centres / size - 0.5,
        sides=sides / size,
        labels=truth.labels[order],
        looks=patches(np.tile(centres[:OBJECTS], 2) + 0.55 * reach),
        surroundings=patches(np.tile(centres[:OBJECTS], 2) + reach),
    )


def _normalised(patches: Array) -> Array:
    centred = (patches - patches @ _WINDOW[:, None] ** 2 / (_WINDOW @ _WINDOW)) * _WINDOW
    return centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-3)


def _padding(thumbnail: Array) -> Array:
    """Flat regions that reach in from the corners, such as those around a turned copy."""
    corners = np.zeros(thumbnail.shape, bool)
    corners[:: SIDE - 1, :: SIDE - 1] = True
    shades = thumbnail[corners]
    flat = np.abs(thumbnail - (shades.mean() if np.ptp(shades) < _FLAT else 0)) < _FLAT
    reached = ndimage.binary_propagation(corners & flat, mask=flat)
    return ndimage.binary_dilation(reached, iterations=2)


def _backdrop(thumbnail: Array, boxes: Array) -> Array:
    clear = 1.0 - _padding(thumbnail)
    corners = np.hstack([np.floor(boxes[:, :2] * SIDE), np.ceil(boxes[:, 2:] * SIDE)])
    for x1, y1, x2, y2 in corners.clip(0, SIDE).astype(int):
        clear[y1:y2, x1:x2] = 0

    def blurred(sigma: float) -> Array:
        total, weight = ndimage.gaussian_filter([thumbnail * clear, clear], (0, sigma, sigma))
        return total / (weight + 1e-9)

    return np.where(clear, blurred(0.8) - blurred(3), np.nan)
