"""The layout of a class that lies at any angle.

Every object is turned to each component's angle, so all components learn from all objects. An
object and its mirror image count alike; flips then give most angles from those of one quadrant.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import optimize

from ..._typing import Array
from ...features import HOG_CHANNELS, Features, flipped
from ...runtime import thread_map
from .alignment import Whitener, align
from .layout import Layout, Resolution, blank_component, box_in_cells
from .mixture import CELL, Component, View
from .objects import Cutout, Pose, as_it_is, plain_hog
from .typical import TypicalWindows

_WINDOW = (10, 10, HOG_CHANNELS)
_DIAGONAL = 10.5  # cells of that window for a box's diagonal, which turning changes little
_ANGLES = 32
_SCALES = (0.85, 1.0, 1.18)
_TURNED = 300  # objects at most
_PICTURES = 300  # for each component, at most
_MOST_COPIES = 8  # of one object for a component
_WARPED = 120  # objects that a first filter learns from
_LONG = 1.3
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
    typical_windows: TypicalWindows,
    rng: np.random.Generator,
) -> Layout:
    turned = [cutouts[i] for i in rng.permutation(len(cutouts))[:_TURNED]]
    angles, scales = find_angles(turned, typical_windows, rng)
    sides = np.array([cutout.sides for cutout in turned])
    typical = _fit_outline(sides / scales[:, None], angles)
    # An object points along its length if it is clearly long, otherwise along its axis of symmetry,
    # and towards the end that most objects have up or to the right.
    heading = 0 if typical.sides[0] > _LONG * typical.sides[1] else 90
    angles += 180 * (np.cos(np.radians(angles + heading - 60)).sum() < 0)
    outlines = [_own_outline(typical, *pair) for pair in zip(sides, angles, strict=True)]
    # Upright boxes of turned objects hold background too.
    filled = typical.sides.prod() / typical.box(angles).prod(axis=1).mean()
    area = resolution.box_cells * np.sqrt(filled)
    in_cells = typical._replace(sides=box_in_cells(typical.sides[0] / typical.sides[1], area))

    copies = min(max(_PICTURES // len(turned), 1), _MOST_COPIES)
    layout = Layout([], [], [as_it_is(cutout, 0.5) for cutout in cutouts])
    for number, views in enumerate(orbits(rotations)):
        reported = [view._replace(angle=(view.angle + heading) % 360) for view in views]
        component = blank_component(in_cells.box(views[0].angle), reported)
        poses = []
        for copy, i in np.ndindex(copies, len(turned)):
            mirror = (copy + i + number) % 2 == 1
            angle = views[0].angle + rng.uniform(-1, 1) * min(120 / rotations, 10)
            turn = angle + float(angles[i] if mirror else -angles[i])
            poses.append(Pose(turned[i], turn, mirror, outlines[i].box(angle)))
        area = float(np.prod(component.box))
        draw = partial(Pose.positive, box_cells=area, weight=1 / copies, component=number)
        layout.components.append(component)
        layout.positives.extend(thread_map(draw, poses))
        warped = thread_map(partial(_warp, component), poses[: min(len(turned), _WARPED)])
        layout.warped.append(np.array(list(warped)))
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
    cutouts: Sequence[Cutout], typical_windows: TypicalWindows, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each object's angle from a pose that is symmetric left to right, and its scale in pixels."""
    whiten = Whitener(typical_windows.sample(_WINDOW, 1000, rng))
    diagonals = np.array([np.hypot(*cutout.sides) for cutout in cutouts])
    size = [CELL * (_WINDOW[0] + 2)] * 2
    y, x = np.indices(_WINDOW[:2]) - (_WINDOW[0] - 1) / 2
    disc = (np.hypot(y, x) < _WINDOW[0] / 2 + 0.2)[..., None]

    def describe(i: int) -> Array:
        windows = np.empty((len(_SCALES), 4, _ANGLES // 4, *_WINDOW), np.float32)
        for s, step in np.ndindex(len(_SCALES), _ANGLES // 4):
            steps = diagonals[i] * _SCALES[s] / _DIAGONAL / CELL
            angle = -360 * step / _ANGLES
            pixels = cutouts[i].render(size, angle, steps, False, Image.Resampling.BILINEAR)
            windows[s, :2, step] = plain_hog(pixels), plain_hog(np.rot90(pixels, -1))
        windows[:, 2:] = flipped(windows[:, :2], Features.HOG, across=True, down=True)
        return whiten(windows.reshape(-1, *_WINDOW)) * disc

    views = np.empty((len(cutouts), len(_SCALES) * _ANGLES, *_WINDOW), np.float32)
    for i, own in enumerate(thread_map(describe, range(len(cutouts)))):
        views[i] = own
    scale, step = np.divmod(align(views.reshape(*views.shape[:2], -1), rng), _ANGLES)

    def symmetry(turn: int) -> float:
        mean = views[np.arange(len(views)), scale * _ANGLES + (step + turn) % _ANGLES].mean(axis=0)
        return float((mean * flipped(mean, Features.HOG)).sum() / (np.square(mean).sum() + 1e-12))

    angles = 360 * (step + max(range(_ANGLES // 2), key=symmetry)) / _ANGLES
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
    """One object's. Near a diagonal its box says little of its shape, so the typical one holds."""
    stretch = np.linspace(-1, 1, 21)
    options = typical._replace(sides=typical.sides * np.exp(np.outer(stretch, [0.5, -0.5])))
    ratios = np.log(sides / options.box(angle))
    best = (
        np.diff(ratios)[:, 0] ** 2 / _BOX_NOISE**2 / 2 + stretch**2 / _ASPECT_SPREAD**2
    ).argmin()
    return typical._replace(sides=options.sides[best] * np.exp(ratios[best].mean()))


def _warp(component: Component, pose: Pose) -> Array:
    cell = np.sqrt(pose.sides.prod() / np.prod(component.box))
    return pose.cutout.warped(component.root, pose.angle, cell, pose.mirror)
