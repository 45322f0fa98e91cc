"""Whether two labelled images show one scene.

They do if some flip, shift, zoom and slight turn lays both the backdrop and the labelled objects of
one on those of the other. A shared backdrop is not enough, and nor are like objects.
"""

from collections.abc import Iterator
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .._typing import Array
from .sketches import LEAST_BACKDROP, OBJECTS, PATCH, SIDE, Sketch, pixel_centres

_GUESSES = 3  # from pairs of objects
_STEPS = 6  # of refining the best
# Correlations.
_ALIKE_IF_TURNED, _ALIKE, _IDENTICAL = 0.4, 0.7, 0.93
_PROMISING, _SAME_BACKDROP = 0.25, 0.6
# How far an object may lie from its copy, and from itself in the next frame, in its own sides.
_COPY_MOVE, _FRAME_MOVE = 0.12, 0.4
_LEAST_SIDE = 3 / SIDE  # smaller objects cannot be aligned so closely
_MOST_GROWTH = 1.5
_PATTERN = 3  # objects
_TURNS = np.radians([-13, -6, 6, 13])
_MOST_SHIFT = 0.35

_FLIPS = np.array(
    [np.diag(signs)[::step] for step in (1, -1) for signs in product((1.0, -1.0), repeat=2)]
)
_PLACES = pixel_centres(SIDE)
_FLIPPED_PIXELS = ((pixel_centres(PATCH) @ _FLIPS.mT + 0.5) * PATCH).astype(int) @ [1, PATCH]


class _Guess(NamedTuple):
    matrix: Array
    pivot: Array
    """The place that it is surest of."""


def same_scene(first: Sketch, second: Sketch, consecutive: bool) -> Array | None:
    """The 3 x 3 matrix that takes the first's places to the second's, or None if there is none.

    `consecutive` images may be frames of a video, between which the objects move a little.
    """
    fewer, more = sorted((len(first.labels), len(second.labels)))
    if 2 * fewer < more:
        return None
    plain = first.plain or second.plain
    same_class = first.labels[:OBJECTS, None] == second.labels[:OBJECTS]
    whole = _correlations(first.whole[None], second.whole[None]).ravel()
    likeness = 1.0 if more else whole.max()
    if 0 < more <= OBJECTS:
        table = _correlations(first.looks, second.looks) * same_class
        likeness = np.median(table.max(axis=(0, 2)))
    if likeness < (_IDENTICAL if plain or not more else _ALIKE_IF_TURNED):
        return None
    unmoved = _affine(_FLIPS[whole.argmax()], np.zeros(2))
    guesses = list(_guesses(first, second, same_class)) if fewer else []
    move = _FRAME_MOVE if consecutive else _COPY_MOVE
    if plain:
        if _landings(first, second, unmoved, move).all():
            return unmoved
        # A shift lays any one object on any other, so only a pattern of them counts.
        for guess in guesses:
            landings = _landings(first, second, guess.matrix, _COPY_MOVE)
            if landings.all() and len(landings) >= _PATTERN:
                return guess.matrix
        return None

    matrix = _aligned_backdrops(first, second, [_Guess(unmoved, np.zeros(2)), *guesses])
    if matrix is None or (likeness < _ALIKE and not _is_turned(matrix)):
        return None
    return matrix if not more or _landings(first, second, matrix, move).mean() > 0.5 else None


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
    down, across = np.gradient(own, 1 / SIDE)
    usable = ~np.isnan(own + down + across).ravel()
    places, values = _PLACES[usable], own.ravel()[usable]

    def laid(matrix: Array) -> tuple[float, Array]:
        """The correlation, and the second's values at the first's places."""
        x, y = ((moved(places, matrix) + 0.5) * SIDE - 0.5).T
        seen = ndimage.map_coordinates(other, [y, x], order=1, cval=np.nan)
        a, b = values[~np.isnan(seen)], seen[~np.isnan(seen)]
        enough = len(a) >= LEAST_BACKDROP / 2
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
    centres = moved(first.centres[: 4 * OBJECTS], matrix)
    rows = np.flatnonzero((np.abs(centres) < 0.5).all(axis=1))
    if not len(rows):
        return np.zeros(len(centres), bool)
    distances = (centres[rows, None] - second.centres) / np.maximum(second.sides, _LEAST_SIDE)
    own_areas = first.sides[rows].prod(axis=1) * abs(np.linalg.det(matrix))
    growth = np.sqrt(second.sides.prod(axis=1) / own_areas[:, None])
    agree = (np.linalg.norm(distances, axis=2) < move) & (first.labels[rows, None] == second.labels)
    return (agree & (growth > 1 / _MOST_GROWTH) & (growth < _MOST_GROWTH)).any(axis=1)
