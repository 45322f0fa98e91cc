"""The layout of a class that lies at any angle.

Every object is turned to each component's angle, so all components learn from all objects. An
object and its mirror image count alike; flips then give most angles from those of one quadrant.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize

from ..._typing import Array
from ...features import HOG_CHANNELS, Features, flipped
from ...runtime import thread_map
from .alignment import Background, Whitener, align
from .layout import Layout, Resolution, blank_component, box_in_cells
from .mixture import CELL, Component, View
from .objects import Cutout, Positive, plain_hog

_WINDOW = (10, 10, HOG_CHANNELS)
_DIAGONAL = 10.5  # cells of that window for a box's diagonal, which turning changes little
_ANGLES = 32
_SCALES = (0.85, 1.0, 1.18)
_TURNED = 300  # objects at most
_PICTURES = 300  # for each component, at least
_ASPECT_SPREAD, _BOX_NOISE = 0.25, 0.07  # of logarithms


class Outline(NamedTuple):
    """Gives the upright box of a turned object."""

    sides: Array
    """Width and height at angle 0, on the last axis."""
    roundness: float
    """1 for a rectangle, 2 for an ellipse, more for a cross."""

    def box(self, angle: Array | float) -> Array:
        radians = np.radians(angle)
        along = np.abs(np.stack([np.cos(radians), np.sin(radians)], axis=-1))
        extents = (along * self.sides, along[..., ::-1] * self.sides)
        return np.stack([np.linalg.norm(e, self.roundness, axis=-1) for e in extents], axis=-1)


def rotated_layout(
    cutouts: Sequence[Cutout],
    resolution: Resolution,
    rotations: int,
    background: Background,
    rng: np.random.Generator,
) -> Layout:
    turned = [cutouts[i] for i in rng.permutation(len(cutouts))[:_TURNED]]
    angles, scales = find_angles(turned, background, rng)
    sides = np.array([cutout.sides for cutout in turned])
    typical = _fit_outline(sides / scales[:, None], angles)
    outlines = [_own_outline(typical, *pair) for pair in zip(sides, angles, strict=True)]
    # Upright boxes of turned objects hold background too.
    filled = typical.sides.prod() / typical.box(angles).prod(axis=1).mean()
    area = resolution.box_cells * np.sqrt(filled)
    in_cells = typical._replace(sides=box_in_cells(typical.sides[0] / typical.sides[1], area))

    copies = -(-_PICTURES // len(turned))
    layout = Layout([], [], [Positive(cutout, 0.5) for cutout in cutouts])
    for number, views in enumerate(orbits(rotations)):
        component = blank_component(in_cells.box(views[0].angle), views)
        positives = []
        for copy in range(copies):
            for i, (cutout, own, outline) in enumerate(zip(turned, angles, outlines, strict=True)):
                mirror = (copy + i + number) % 2 == 1
                angle = views[0].angle + rng.uniform(-1, 1) * min(120 / rotations, 10)
                turn = angle + (own if mirror else -own)
                positives.append(
                    Positive(cutout, 1 / copies, number, turn, mirror, outline.box(angle))
                )
        layout.components.append(component)
        layout.warped.append(
            np.array(list(thread_map(partial(_warp, component), positives[: len(turned)])))
        )
        layout.positives.extend(positives)
    return layout


def orbits(rotations: int) -> list[list[View]]:
    """The angles in groups, each of which is the flips of its first."""
    groups, seen = [], set()
    for step in range(rotations):
        steps = {(False, False): step, (True, False): -step}
        if rotations % 2 == 0:
            half = rotations // 2
            steps |= {(False, True): half - step, (True, True): half + step}
        views = []
        for flips, other in steps.items():
            if other % rotations not in seen:
                seen.add(other % rotations)
                views.append(View(*flips, 360 * (other % rotations) / rotations))
        groups.append(views)
    return [views for views in groups if views]


def find_angles(
    cutouts: Sequence[Cutout], background: Background, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each object's angle from a pose that is symmetric left to right, and its scale in pixels."""
    whiten = Whitener(background.windows(_WINDOW, 1000, rng))
    diagonals = np.array([np.hypot(*cutout.sides) for cutout in cutouts])
    size = [CELL * (_WINDOW[0] + 2)] * 2

    def symmetric_views(i: int) -> Array:
        windows = np.empty((len(_SCALES), 4, _ANGLES // 4, *_WINDOW), np.float32)
        for s, step in np.ndindex(len(_SCALES), _ANGLES // 4):
            steps = diagonals[i] * _SCALES[s] / _DIAGONAL / CELL
            pixels = cutouts[i].render(size, -360 * step / _ANGLES, steps, mirror=False)
            windows[s, :2, step] = plain_hog(pixels), plain_hog(np.rot90(pixels, -1))
        windows[:, 2:] = flipped(windows[:, :2], Features.HOG, across=True, down=True)
        white = whiten(windows.reshape(-1, *_WINDOW))
        return (white + flipped(white, Features.HOG))[:, :, : _WINDOW[1] // 2].reshape(
            len(white), -1
        )

    chosen = align(np.array(list(thread_map(symmetric_views, range(len(cutouts))))), rng)
    scale, step = np.divmod(chosen, _ANGLES)
    angles = 360 * step / _ANGLES
    # Of the two ends of the axis, the one that most objects have up is up.
    angles += 180 * (np.cos(np.radians(angles)).sum() < 0)
    return angles, diagonals * np.take(_SCALES, scale)


def _fit_outline(sides: Array, angles: Array) -> Outline:
    def outline(point: Array) -> Outline:
        return Outline(np.exp(point[:2]), point[2])

    def errors(point: Array) -> Array:
        return np.log(outline(point).box(angles) / sides).ravel()

    start = np.append(np.log(sides).mean(axis=0), 1.5)
    bounds = (start[0] - 3, start[1] - 3, 1), (start[0] + 3, start[1] + 3, 4)
    return outline(
        optimize.least_squares(errors, start, bounds=bounds, loss="soft_l1", f_scale=0.1).x
    )


def _own_outline(typical: Outline, sides: Array, angle: float) -> Outline:
    """One object's. Near a diagonal its box says little of its shape, which is then the typical one."""
    stretch = np.linspace(-1, 1, 21)
    options = typical._replace(sides=typical.sides * np.exp(np.outer(stretch, [0.5, -0.5])))
    ratios = np.log(sides / options.box(angle))
    best = (
        np.diff(ratios)[:, 0] ** 2 / _BOX_NOISE**2 / 2 + stretch**2 / _ASPECT_SPREAD**2
    ).argmin()
    return typical._replace(sides=options.sides[best] * np.exp(ratios[best].mean()))


def _warp(component: Component, positive: Positive) -> Array:
    assert positive.sides is not None
    cell = np.sqrt(positive.sides.prod() / np.prod(component.box))
    return positive.cutout.warped(component.root, positive.angle, cell, positive.mirror)
