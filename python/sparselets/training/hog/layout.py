"""What the boxes say of the model: its resolution, its components, and the pictures to train on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...boxes import areas
from ...features import HOG_CHANNELS, Features, flipped
from ...runtime import thread_map
from ..blanks import Blank, blank_backgrounds
from ..data import TrainingData
from .alignment import Whitener, align
from .mixture import CELL, Component, View
from .objects import Cutout, Pose, Positive, as_it_is
from .typical import TypicalWindows

_BOX_CELLS = (25, 64)  # the least and the most that a box covers
_LONGEST = 14  # cells; with its context, a root then fits a Fourier tile well
_CONTEXT = 0.75  # cells of root around the box
_SLIGHT_CONTEXT, _CONTEXT_OBJECTS = 0.3, 40  # fewer objects would learn their own backgrounds
_MOST_ZOOM = 4
_ROOM = 1.25
_VARIED = 3  # the ratio of the larger objects' size to the smaller ones'
_MOST_COMPONENTS = 6
_FEW = 150  # objects, below which jittered copies are added
_BLANK_SIDE, _BLANK_OBJECT = 112, 48  # pixels, after the model's own zoom
_JITTER = 7  # degrees
_WARPED = 400  # objects that the first filter learns from


class Resolution(NamedTuple):
    box_cells: float
    """The area of a box in a root's cells."""
    zoom: float
    room: float
    """A further zoom, which serves only objects that are smaller than the labelled ones."""


class Layout(NamedTuple):
    components: list[Component]
    """Untrained."""
    warped: list[Array]
    """For each component, aligned features of objects to start from."""
    positives: list[Positive]


def choose_resolution(boxes: Array, largest_zoom: float) -> Resolution:
    """As fine as the smaller objects allow, with cells of at least half the usual size."""
    small, large = np.quantile(areas(boxes), [0.1, 0.9])
    cells = small / (CELL / 2) ** 2 / 1.2
    zoom = 1.0
    while cells * zoom**2 < 0.8 * _BOX_CELLS[0] and 2 * zoom <= min(_MOST_ZOOM, largest_zoom):
        zoom *= 2
    box_cells = float(np.clip(cells * zoom**2, *_BOX_CELLS))
    has_room = cells * (zoom / _ROOM) ** 2 >= box_cells
    # Where objects come in all sizes, the labels already go as far down as the pixels allow.
    varied = large > _VARIED**2 * small
    return Resolution(
        box_cells, zoom, 1.0 if has_room or varied else min(_ROOM, largest_zoom / zoom)
    )


def blanks_for(data: TrainingData, name: str) -> list[Blank]:
    """Blank pictures that are a few windows of a class across."""
    boxes = data.boxes(name)
    zoom = choose_resolution(boxes, data.largest_zoom).zoom
    shrink = max(np.sqrt(np.median(areas(boxes))) * zoom / _BLANK_OBJECT, 1)
    return blank_backgrounds(data, int(_BLANK_SIDE / zoom), shrink)


def blank_component(sides: Array, views: Sequence[View], context: float = _CONTEXT) -> Component:
    """For a box of this width and height in cells."""
    cols, rows = np.maximum(np.round(sides + 2 * context), 3).astype(int).tolist()
    return Component((float(sides[1]), float(sides[0])), (rows, cols, HOG_CHANNELS), tuple(views))


def box_in_cells(aspect: float, box_cells: float) -> Array:
    """Width and height. A very long box gives up area, but keeps a cell and a half of breadth."""
    sides = np.sqrt(box_cells * np.array([aspect, 1 / aspect]))
    return sides * max(min(1, _LONGEST / sides.max()), min(1.5 / sides.min(), 100 / sides.max()))


def upright_layout(
    cutouts: Sequence[Cutout],
    resolution: Resolution,
    mirror: bool,
    typical_windows: TypicalWindows,
    rng: np.random.Generator,
) -> Layout:
    """A component for each shape of box. With `mirror`, each faces left and right."""
    aspects = np.log([c.sides[0] / c.sides[1] for c in cutouts])
    groups = _group_aspects(aspects)
    layout = Layout([], [], _with_copies(cutouts, resolution.box_cells, mirror, rng))
    context = _CONTEXT if len(cutouts) >= _CONTEXT_OBJECTS else _SLIGHT_CONTEXT
    for group in np.unique(groups):
        members = rng.permutation(np.flatnonzero(groups == group))
        sides = box_in_cells(np.exp(np.median(aspects[members])), resolution.box_cells)
        component = blank_component(sides, [View(), View(across=True)][: 1 + mirror], context)
        warped = _warp([cutouts[i] for i in members[:_WARPED]], component)
        if mirror:
            whiten = Whitener(typical_windows.sample(component.root, 1000, rng))
            both = np.stack([warped, flipped(warped, Features.HOG)], axis=1)
            white = whiten(both.reshape(-1, *component.root)).reshape(len(warped), 2, -1)
            warped = both[np.arange(len(both)), align(white, rng)]
        layout.components.append(component)
        layout.warped.append(warped)
    return layout


def _warp(cutouts: Sequence[Cutout], component: Component) -> Array:
    def stretched(cutout: Cutout) -> Array:
        return cutout.warped(component.root, 0, cutout.sides / component.box[::-1])

    return np.array(list(thread_map(stretched, cutouts)))


def _group_aspects(aspects: Array) -> Array:
    """As many groups as the boxes' shapes need, or up to three where many boxes vary in shape."""
    varied = min(int(aspects.std() / 0.12), len(aspects) // 50, 3)
    for count in range(max(varied, 1), _MOST_COMPONENTS + 1):
        centres = np.quantile(aspects, (np.arange(count) + 0.5) / count)
        for _ in range(1 if count == varied else 10):
            groups = np.abs(aspects[:, None] - centres).argmin(axis=1)
            centres = np.array([aspects[groups == group].mean() for group in np.unique(groups)])
        # Boxes of one area whose shapes differ by this much overlap by 0.6.
        if np.quantile(np.abs(aspects[:, None] - centres).min(axis=1), 0.95) < 0.58:
            break
    return groups


def _with_copies(
    cutouts: Sequence[Cutout], box_cells: float, mirror: bool, rng: np.random.Generator
) -> list[Positive]:
    copies = max(_FEW // len(cutouts), 1)
    poses = [
        Pose(cutout, rng.uniform(-_JITTER, _JITTER), mirror and copy % 2 == 1, cutout.sides)
        for copy in range(1, copies)
        for cutout in cutouts
    ]
    jittered = thread_map(lambda pose: pose.positive(box_cells, 1 / copies), poses)
    return [*(as_it_is(cutout, 1 / copies) for cutout in cutouts), *jittered]
