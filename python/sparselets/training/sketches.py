"""Sketches of labelled images, and the test of whether two of them show one scene.

Two images do if some flip, shift, zoom and slight turn lays both the backdrop and the labelled
objects of one on those of the other. A shared backdrop is not enough, and nor are like objects.
Places are shares of an image's width and height, measured from its centre.
"""

from collections.abc import Iterator
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from .._typing import Array
from ..boxes import areas
from ..detection.annotation import Annotation

PATCH = 10  # pixels a side
_SIDE = 48  # of the backdrop
_OBJECTS = 12  # the largest ones get patches
_GUESSES = 3
_STEPS = 6
_PLAIN = 0.5  # grey levels of detail, under which a backdrop cannot tell scenes apart
_FLAT = 2.5  # grey levels
_LEAST_BACKDROP = 0.08 * _SIDE**2  # pixels
# Correlations.
_ALIKE_IF_TURNED, _ALIKE, _IDENTICAL = 0.4, 0.7, 0.93
_PROMISING, _SAME_BACKDROP = 0.25, 0.6
# How far an object may lie from its copy, and from itself in the next frame, in its own sides.
_COPY_MOVE, _FRAME_MOVE = 0.12, 0.4
_LEAST_SIDE = 3 / _SIDE  # smaller objects cannot be aligned so closely
_MOST_GROWTH = 1.5
_PATTERN = 3  # objects
_TURNS = np.radians([-13, -6, 6, 13])
_MOST_SHIFT = 0.35

_FLIPS = np.array(
    [np.diag(signs)[::step] for step in (1, -1) for signs in product((1.0, -1.0), repeat=2)]
)


def _grid(side: int) -> Array:
    """The x and y of each pixel's centre, row by row."""
    return (np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) / side - 0.5


_PLACES = _grid(_SIDE)
# The corners of a patch count less, since they change most when a copy is turned or cropped.
_WINDOW = np.cos(np.pi * _grid(PATCH)).prod(axis=1).astype(np.float32)
_FLIPPED_PIXELS = ((_grid(PATCH) @ _FLIPS.mT + 0.5) * PATCH).astype(int) @ [1, PATCH]


class Sketch(NamedTuple):
    """Patches are flat, less their mean, and have a length of 1."""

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


class _Guess(NamedTuple):
    matrix: Array
    pivot: Array
    """The place that it is surest of."""


def sketch(pixels: Array, truth: Annotation) -> Sketch:
    grey = Image.fromarray(pixels).convert("L")
    size = np.array(grey.size)
    thumbnail = grey.resize((_SIDE, _SIDE), Image.Resampling.BOX)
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
    reach = np.hstack([-sides, sides])[:_OBJECTS]
    backdrop = _backdrop(np.asarray(thumbnail, float), boxes / np.tile(size, 2))
    detail = backdrop[~np.isnan(backdrop)]
    spread = float(np.abs(detail).mean()) if len(detail) >= _LEAST_BACKDROP else 0.0
    whole = np.asarray(thumbnail.resize((PATCH, PATCH), Image.Resampling.BOX), np.float32)
    return Sketch(
        pixel_size=1 / size,
        whole=_normalised(whole.ravel()),
        # A few strong edges, such as those of a turned copy's corners, must not outweigh the rest.
        backdrop=np.tanh(backdrop / max(spread, _PLAIN)).astype(np.float16),
        plain=spread < _PLAIN,
        centres=centres / size - 0.5,
        sides=sides / size,
        labels=truth.labels[order],
        looks=patches(np.tile(centres[:_OBJECTS], 2) + 0.55 * reach),
        surroundings=patches(np.tile(centres[:_OBJECTS], 2) + reach),
    )


def same_scene(first: Sketch, second: Sketch, consecutive: bool) -> Array | None:
    """The 3 x 3 matrix that takes the first's places to the second's, or None if there is none.

    `consecutive` images may be frames of a video, between which the objects move a little.
    """
    fewer, more = sorted((len(first.labels), len(second.labels)))
    if 2 * fewer < more:
        return None
    plain = first.plain or second.plain
    same_class = first.labels[:_OBJECTS, None] == second.labels[:_OBJECTS]
    whole = _correlations(first.whole[None], second.whole[None]).ravel()
    likeness = 1.0 if more else whole.max()
    if 0 < more <= _OBJECTS:
        table = _correlations(first.looks, second.looks) * same_class
        likeness = np.median(table.max(axis=(0, 2)))
    if likeness < (_IDENTICAL if plain or not more else _ALIKE_IF_TURNED):
        return None
    unmoved = _affine(_FLIPS[whole.argmax()], np.zeros(2))
    guesses = list(_guesses(first, second, same_class)) if fewer else []
    if plain:
        # A shift lays any one object on any other, so only a pattern of them counts.
        options = [(unmoved, 0), *((guess.matrix, _PATTERN) for guess in guesses)]
        agreeing = ((m, least, _landings(first, second, m, _COPY_MOVE)) for m, least in options)
        return next((m for m, least, own in agreeing if own.all() and len(own) >= least), None)

    matrix = _aligned_backdrops(first, second, [_Guess(unmoved, np.zeros(2)), *guesses])
    if matrix is None or (likeness < _ALIKE and not _is_turned(matrix)):
        return None
    landings = _landings(first, second, matrix, _FRAME_MOVE if consecutive else _COPY_MOVE)
    return matrix if not more or landings.mean() > 0.5 else None


def _normalised(patches: Array) -> Array:
    centred = (patches - patches @ _WINDOW[:, None] ** 2 / (_WINDOW @ _WINDOW)) * _WINDOW
    return centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-3)


def _padding(thumbnail: Array) -> Array:
    """Flat regions that reach in from the corners, such as those around a turned copy."""
    corners = np.zeros(thumbnail.shape, bool)
    corners[:: _SIDE - 1, :: _SIDE - 1] = True
    shades = thumbnail[corners]
    flat = np.abs(thumbnail - (shades.mean() if np.ptp(shades) < _FLAT else 0)) < _FLAT
    return ndimage.binary_dilation(
        ndimage.binary_propagation(corners & flat, mask=flat), iterations=2
    )


def _backdrop(thumbnail: Array, boxes: Array) -> Array:
    clear = 1.0 - _padding(thumbnail)
    corners = np.hstack([np.floor(boxes[:, :2] * _SIDE), np.ceil(boxes[:, 2:] * _SIDE)])
    for x1, y1, x2, y2 in corners.clip(0, _SIDE).astype(int):
        clear[y1:y2, x1:x2] = 0

    def blurred(sigma: float) -> Array:
        total, weight = ndimage.gaussian_filter([thumbnail * clear, clear], (0, sigma, sigma))
        return total / (weight + 1e-9)

    return np.where(clear, blurred(0.8) - blurred(3), np.nan)


def _correlations(first: Array, second: Array) -> Array:
    """By flip, first patch and second patch."""
    return first @ second[:, _FLIPPED_PIXELS].transpose(1, 2, 0)


def _affine(linear: Array, shift: Array) -> Array:
    matrix = np.eye(3)
    matrix[:2, :2], matrix[:2, 2] = linear, shift
    return matrix


def moved(places: Array, matrix: Array) -> Array:
    return places @ matrix[:2, :2].T + matrix[:2, 2]


def _guesses(first: Sketch, second: Sketch, same_class: Array) -> Iterator[_Guess]:
    """Each lays an object on one whose surroundings are most like its own."""
    table = _correlations(first.surroundings, second.surroundings) * same_class
    best = np.argsort(-table, axis=None, kind="stable")[:_GUESSES]
    for flip, i, j in zip(*np.unravel_index(best, table.shape), strict=True):
        zoom = second.sides[j] / (np.abs(_FLIPS[flip]) @ first.sides[i])
        linear = zoom[:, None] * _FLIPS[flip]
        shift = second.centres[j] - linear @ first.centres[i]
        if np.abs(shift).max() < _MOST_SHIFT and np.abs(np.log(zoom)).max() < np.log(2):
            yield _Guess(_affine(linear, shift), first.centres[i])


def _turned(guess: _Guess, angle: float, pixel_size: Array) -> Array:
    cos, sin = np.cos(angle), np.sin(angle)
    linear = pixel_size[:, None] * [[cos, -sin], [sin, cos]] / pixel_size
    return guess.matrix @ _affine(linear, guess.pivot - linear @ guess.pivot)


def _is_turned(matrix: Array) -> bool:
    """By more than a camera on a stand would shake, and by other than quarter turns."""
    return bool(np.abs(matrix[:2, :2]).min(axis=1).mean() > 0.05)


def _aligned_backdrops(first: Sketch, second: Sketch, guesses: list[_Guess]) -> Array | None:
    """The best guess, refined by the method of Lucas and Kanade, if the backdrops then agree."""
    own, other = first.backdrop.astype(float), second.backdrop.astype(float)
    down, across = np.gradient(own, 1 / _SIDE)
    usable = ~np.isnan(own + down + across).ravel()
    places, values = _PLACES[usable], own.ravel()[usable]

    def laid(matrix: Array) -> tuple[float, Array]:
        """The correlation, and the second's values at the first's places."""
        x, y = ((moved(places, matrix) + 0.5) * _SIDE - 0.5).T
        seen = ndimage.map_coordinates(other, [y, x], order=1, cval=np.nan)
        a, b = values[~np.isnan(seen)], seen[~np.isnan(seen)]
        enough = len(a) >= _LEAST_BACKDROP / 2
        return enough * float(a @ b / np.sqrt((a @ a) * (b @ b) + 1e-9)), seen

    turned = (_turned(g, angle, first.pixel_size) for g in guesses[:2] for angle in _TURNS)
    matrix = max(chain((g.matrix for g in guesses), turned), key=lambda own: laid(own)[0])
    terms = np.column_stack([places, np.ones(len(places))])
    slopes = [gradient.ravel()[usable, None] * terms for gradient in (across, down)]
    design = np.column_stack([*slopes, values])
    correlation, seen = laid(matrix)
    for _ in range(_STEPS):
        if not _PROMISING < correlation < _IDENTICAL:
            break
        rows = ~np.isnan(seen)
        known = design[rows]
        step = np.linalg.solve(known.T @ known + 1e-3 * np.eye(7), known.T @ seen[rows])
        change = step[:6].reshape(2, 3) / max(step[6], 0.5)
        better = matrix @ _affine(np.eye(2) - change[:, :2], -change[:, 2])
        reached, seen = laid(better)
        if reached < correlation + 0.005:
            break
        matrix, correlation = better, reached
    return matrix if correlation >= _SAME_BACKDROP else None


def _landings(first: Sketch, second: Sketch, matrix: Array, move: float) -> Array:
    """For the first's objects that stay in view, whether each lands on one of the second's."""
    centres = moved(first.centres[: 4 * _OBJECTS], matrix)
    rows = np.flatnonzero((np.abs(centres) < 0.5).all(axis=1))
    if not len(rows):
        return np.zeros(len(centres), bool)
    distances = (centres[rows, None] - second.centres) / np.maximum(second.sides, _LEAST_SIDE)
    own_areas = first.sides[rows].prod(axis=1) * abs(np.linalg.det(matrix))
    growth = np.sqrt(second.sides.prod(axis=1) / own_areas[:, None])
    agree = (np.linalg.norm(distances, axis=2) < move) & (first.labels[rows, None] == second.labels)
    return (agree & (growth > 1 / _MOST_GROWTH) & (growth < _MOST_GROWTH)).any(axis=1)
