"""The features that a detector's parts see."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._typing import Array, ImageLike
from ..detection.detector import Detections, Detector
from ..features import hog_pyramid
from ..images import as_image
from ..learn.samples import patches_at

_OVERHANG = 3


class PartPatches(NamedTuple):
    """One row for each placed part of one stage."""

    detection: Array
    filter: Array
    """Its index in the stage's bank."""
    patches: Array


def padded(features: Array, rows: int, cols: int) -> Array:
    """With the cells that a detector sees beyond the image: zero but for the last channel."""
    out = np.zeros(np.add(features.shape, (2 * rows, 2 * cols, 0)), np.float32)
    out[..., -1] = 1
    out[rows:-rows, cols:-cols] = features
    return out


def part_levels(detector: Detector, image: ImageLike) -> list[Array]:
    """The levels that have a root level an octave above, in the first class's pyramid.

    Parts often stick out of the image, so their responses to the padding must be learned too.
    """
    cell_size, per_octave = detector.tables["models"][0, 1:3].tolist()
    levels = hog_pyramid(image, cell_size, per_octave)[:-per_octave]
    return [padded(level, _OVERHANG, _OVERHANG) for level in levels]


def class_filters(detector: Detector) -> Iterator[tuple[Array, float]]:
    """For each class: the rows of the filter table that it uses, and their number per component."""
    rules, edges = detector.tables["rules"], detector.tables["edges"]
    owners = rules[edges[:, 0], 0]
    for start in detector.tables["models"][:, 0]:
        symbols, filters = np.array([start]), np.empty(0, int)
        while symbols.size:
            children = edges[np.isin(owners, symbols)]
            filters = np.union1d(filters, children[children[:, 1] == 1, 2])
            symbols = np.unique(children[children[:, 1] == 0, 2])
        yield filters, float((rules[:, 0] == start).sum())


def placed_patches(
    detector: Detector, stage: int, image: ImageLike, found: Detections
) -> PartPatches:
    """The patches under the detections' parts of one stage, with padding where they stick out."""
    size = detector.stages[stage].bank.shape[1:]
    places = np.concatenate([np.empty((0, 4), int), *found.placements])
    detection = np.repeat(np.arange(len(found)), [len(p) for p in found.placements])
    bank, index = detector.tables["filters"][places[:, 0], :2].T
    places, detection, index = places[bank == stage], detection[bank == stage], index[bank == stage]
    numbers = {name: i for i, name in enumerate(detector.classes)}
    models = np.array([numbers[name] for name in found.labels], int)[detection]
    keys = np.column_stack([detector.tables["models"][models, 1:3], places[:, 1]])

    pixels = as_image(image)
    pyramids: dict[tuple[int, int], Sequence[Array]] = {}
    patches = np.empty((len(places), int(np.prod(size))), np.float32)
    for cell_size, per_octave, level in np.unique(keys, axis=0).tolist():
        # The extra octave is the first one of a pyramid with half the cell size.
        key = (cell_size // 2 if level < 0 else cell_size, per_octave)
        if key not in pyramids:
            pyramids[key] = hog_pyramid(pixels, *key)
        features = pyramids[key][level + per_octave * (level < 0)]
        rows = (keys == (cell_size, per_octave, level)).all(axis=1)
        corners = (places[rows, 2:] + size[:2]).clip(0, np.add(features.shape[:2], size[:2]))
        patches[rows] = patches_at(padded(features, *size[:2]), size[:2], *corners.T)
    return PartPatches(detection, index, patches)
