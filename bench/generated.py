"""Pictures and 20 detectors that stand in for VOC 2007 and its published models.

A compressed detector's speed depends on how much its filters have in common, and on how many
positions come near the threshold. Both are set to what the published models show on photographs.
The objects are random drawings, which the pictures hold at any size and more or less faintly.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from skimage import data

import sparselets as sl
from sparselets._typing import Array
from sparselets.detection.filters import Filter, Role
from sparselets.detection.grammar import (
    UNBOUNDED,
    Anchor,
    Costs,
    Edge,
    Grammar,
    Padding,
    Rule,
    Window,
)
from sparselets.features import Features, flipped
from sparselets.learn.samples import Moments, Samples, measure

SIZE = (500, 375)
CLASSES = 20
WINDOWS = (Window(5, 13), Window(7, 9), Window(11, 6))  # each class has these and their mirrors
PARTS, PART_SIDE, CELL = 8, 6, 8
THRESHOLD = -0.5  # as with the published models, it passes under one false alarm a picture
LOW_THRESHOLD = -1.1

# Measured on the published models.
ROOT_SPREAD, PART_SPREAD = 0.075, 0.051  # standard deviations of a filter's responses
VARIANCE_LEFT = {0: 1, 2: 0.72, 8: 0.48, 16: 0.33, 32: 0.21, 64: 0.11, 128: 0.044, 256: 0.012}
"""The share of the parts' response variance that so many principal components leave out."""

_PHOTOGRAPHS = ("astronaut", "camera", "chelsea", "coffee", "coins", "stereo_motorcycle")
_RIDGE = 2.0

# These filters had no hard negatives, so their scores have a longer tail. With smaller weights, and
# more detections of a class in a picture above the low threshold (the published models have 8),
# compression leaves as much work.
_GAIN, _WEAK_DETECTIONS = 0.6, 18
_EXAMPLES = 4  # that a filter is the mean of
_CALIBRATION_SEEDS = range(1000, 1006)


class View(NamedTuple):
    """One look of one class."""

    label: int
    window: int

    def drawing(self, rng: np.random.Generator, cell: int) -> Image.Image:
        """The view's own shapes, each a little out of place, at `cell` pixels to a root's cell."""
        own, window = np.random.default_rng(self), WINDOWS[self.window]
        size = np.array([window.cols, window.rows]) * cell
        canvas = Image.new("L", tuple(size.tolist()), int(own.integers(256)))
        pen = ImageDraw.Draw(canvas)
        for _ in range(24):
            corners = own.random(2) * size + own.normal(0, 1.8 * cell, (3, 2))
            corners += rng.normal(0, 0.1 * cell, 2)
            box = [*corners.min(axis=0), *corners.max(axis=0)]
            shape = own.choice([pen.ellipse, pen.polygon])
            points = corners.ravel().tolist() if shape == pen.polygon else box
            shape(points, fill=int(own.integers(20, 236) + rng.integers(-20, 20)))
        return canvas


def picture(seed: int, labels: Sequence[int] = range(CLASSES)) -> Array:
    """A collage of photographs, with two objects of these classes side by side on it."""
    rng = np.random.default_rng(seed)
    canvas = _crop(rng, SIZE)
    for _ in range(3):
        size = tuple(rng.integers(80, 260, 2).tolist())
        mask = Image.new("L", size)
        ImageDraw.Draw(mask).ellipse((0, 0, *size), fill=255)
        canvas.paste(_crop(rng, size), tuple(rng.integers(-60, SIZE).tolist()), mask)
    room = np.divide(SIZE, (2, 1))
    for place in range(2):
        view = View(int(rng.choice(labels)), int(rng.integers(len(WINDOWS))))
        drawing = view.drawing(rng, 2 * CELL)
        scale = rng.uniform(0.55, min(room / drawing.size))
        drawing = ImageOps.scale(ImageOps.mirror(drawing) if rng.random() < 0.5 else drawing, scale)
        corner = room * (place, 0) + rng.random(2) * (room - drawing.size)
        opacity = Image.new("L", drawing.size, int(255 * rng.uniform(0.6, 1)))
        canvas.paste(drawing, tuple(corner.astype(int).tolist()), opacity)
    return np.asarray(canvas)


def detector() -> sl.Detector:
    pictures = [picture(seed) for seed in _CALIBRATION_SEEDS]
    samples = Samples(pictures, sl.hog_pyramid)
    rng = np.random.default_rng(0)
    views = [View(*numbers) for numbers in product(range(CLASSES), range(len(WINDOWS)))]
    moments = measure(samples, (PART_SIDE, PART_SIDE, 32), seed=0)
    anchors = [_anchors(WINDOWS[view.window], rng) for view in views]
    patches = [
        cells[y : y + PART_SIDE, x : x + PART_SIDE]
        for view, places in zip(views, anchors, strict=True)
        for cells in [_mean_cells(view, rng, 2)]
        for x, y in places
    ]
    parts = _parts(np.array(patches), moments).reshape(len(views), PARTS, *patches[0].shape)
    whitening, maps = _whitening(moments), [sl.hog(image) for image in pictures]
    grammars = []
    for label in range(CLASSES):
        filters: list[Filter] = []
        rules = []
        for i in range(label * len(WINDOWS), (label + 1) * len(WINDOWS)):
            root = _root(_mean_cells(views[i], rng, 1), whitening, maps)
            rules += _mirror_pair(root, parts[i], anchors[i], filters)
        thresholds = {"low_threshold": LOW_THRESHOLD, "recall_threshold": LOW_THRESHOLD}
        name, padding = f"class{label}", Padding(11, 13)
        grammars.append(Grammar(name, filters, [rules], THRESHOLD, **thresholds, padding=padding))
    return _calibrated(sl.Detector(grammars), pictures)


@cache
def _photograph(name: str) -> Image.Image:
    pixels = getattr(data, name)()
    return Image.fromarray(pixels[0] if isinstance(pixels, tuple) else pixels).convert("RGB")


def _crop(rng: np.random.Generator, size: tuple[int, ...]) -> Image.Image:
    photograph = _photograph(rng.choice(_PHOTOGRAPHS))
    extent = np.multiply(size, min(np.divide(photograph.size, size)) * rng.uniform(0.4, 1))
    corner = rng.random(2) * (photograph.size - extent)
    crop = photograph.resize(size, box=(*corner, *(corner + extent)))
    return ImageOps.mirror(crop) if rng.random() < 0.5 else crop


def _mean_cells(view: View, rng: np.random.Generator, resolution: int) -> Array:
    """The mean features of a view's examples, with `resolution` cells to a root's cell."""
    examples = (
        ImageOps.expand(view.drawing(rng, resolution * CELL), CELL) for _ in range(_EXAMPLES)
    )
    return np.mean([sl.hog(example) for example in examples], axis=0)


def _anchors(window: Window, rng: np.random.Generator) -> Array:
    return rng.integers(0, 2 * np.array([window.cols, window.rows]) - PART_SIDE + 1, (PARTS, 2))


def _whitening(moments: Moments) -> sl.FilterBank:
    """Applies the inverse covariance to a window of any size, by a cell's nearest neighbours."""
    inverse = moments.power(-1, _RIDGE).reshape(2 * (PART_SIDE, PART_SIDE, 32))
    return sl.FilterBank(inverse[2, 2, :, :5, :5])


def _root(cells: Array, whitening: sl.FilterBank, maps: Sequence[Array]) -> Array:
    weights = whitening.correlate(cells - cells.mean(axis=(0, 1)), padding=2).transpose(1, 2, 0)
    return weights * _GAIN * ROOT_SPREAD / np.std(sl.FilterBank([weights]).correlate(maps))


def _parts(patches: Array, moments: Moments) -> Array:
    """Linear discriminants, with their principal components scaled to the published ones'."""
    centred = patches - patches.mean(axis=(0, 1, 2))
    both = np.concatenate([centred, flipped(centred, Features.HOG)]).reshape(2 * len(patches), -1)
    weights = both @ moments.power(-1, _RIDGE)
    weights /= np.sqrt(moments.variances(weights))[:, None]
    variances, axes = np.linalg.eigh(weights @ moments.covariance @ weights.T)
    left = np.exp(np.interp(np.arange(257), list(VARIANCE_LEFT), np.log([*VARIANCE_LEFT.values()])))
    wanted, axes = -np.diff(left), axes[:, :-257:-1]
    common = axes @ (np.sqrt(wanted / variances[:-257:-1])[:, None] * (axes.T @ weights))
    rest = weights - axes @ (axes.T @ weights)
    weights = (common + rest * np.sqrt(left[-1] / variances[:-256].sum()))[: len(patches)]
    return weights * _GAIN * PART_SPREAD / np.sqrt(np.median(moments.variances(weights)))


def _mirror_pair(root: Array, parts: Array, anchors: Array, filters: list[Filter]) -> list[Rule]:
    """A component and its mirror image, whose filters are added to `filters`."""
    costs = Costs(dx2=_GAIN * 0.01, dy2=_GAIN * 0.01)
    window, rules = Window(*root.shape[:2]), []
    for mirrored in (False, True):
        edges = [Edge(len(filters), True)]
        filters.append(Filter(flipped(root, Features.HOG, mirrored), Role.ROOT))
        for weights, (x, y) in zip(parts, anchors, strict=True):
            anchor = Anchor(2 * window.cols - PART_SIDE - x if mirrored else x, y, octaves=1)
            edges.append(Edge(len(filters), True, anchor, costs, UNBOUNDED))
            filters.append(Filter(flipped(weights, Features.HOG, mirrored), Role.PART))
        rules.append(Rule(edges, np.zeros(3), window))
    return rules


def _calibrated(raw: sl.Detector, pictures: Sequence[Array]) -> sl.Detector:
    """With the biases that give each class its share of weak detections."""
    found = [raw.detect(image, -np.inf) for image in pictures]
    grammars = []
    for grammar in raw.grammars:
        scores = np.concatenate([f.scores[f.labels == grammar.name] for f in found])
        bias = LOW_THRESHOLD - np.sort(scores)[-_WEAK_DETECTIONS * len(pictures)]
        rules = [replace(rule, bias=rule.bias + bias) for rule in grammar.components]
        grammars.append(replace(grammar, symbols=[rules]))
    return sl.Detector(grammars)
