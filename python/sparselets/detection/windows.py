"""Detection in a raster that is too large to hold: overlapping windows, joined at their seams.

Windows overlap by enough to hold any object up to a certain size whole. Larger objects are found
in the raster reduced four times, which is again cut into windows, and so on.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._typing import Array
from ..features import FeatureKind
from ..images.raster import Area, Raster
from .detector import Detector
from .grammar import ANY_SIZE, Grammar
from .results import Detections
from .rivals import unrivalled
from .suppression import suppress

Columns = dict[str, list[Any]]
"""Detections as `Detections.to_dict` gives them."""

_CORE = 6912  # pixels a side, at most, that a window answers for
_LONGEST_OBJECT = 448  # pixels, at least, that every window holds whole
_STEP = 4  # from one reduction to the next
_SHARED_SIZES = 0.8  # from this share of the longest object, two reductions both look for it
_SLACK = 1 / 6  # of its size: how far two windows may disagree on an object's centre
_CONTEXT = 1 / 20  # of the longest object, seen around it
_ELONGATION = 3  # a box's longest side, at most, over the square root of its area
_MOST_NO_DATA = 1 / 3  # of a box


@dataclass(frozen=True)
class Window:
    area: Area
    """What is read."""
    core: tuple[float, ...]
    """Left, top, right and bottom of the part whose objects are this window's."""
    reduction: int
    shortest: float
    """With `longest`, bounds the longer side of its objects."""
    longest: float


class WindowedScan:
    """`options` are those of `detect`. The windows depend only on them, the model and the size."""

    def __init__(self, detector: Detector, options: Mapping[str, Any], raster: Raster) -> None:
        self._detector, self._options, self._raster = detector, dict(options), raster
        self._grammars = detector.grammars
        self.windows = list(self._lay_out())

    def detect(self, window: Window) -> Columns:
        """The window's objects, in the raster's coordinates."""
        pixels, valid = self._raster.read(window.area, window.reduction)
        if valid is not None and not valid.any():
            return {}
        found = self._detect_reduced(pixels, window.reduction)
        found = found if valid is None else found[on_data(found.boxes, valid)]
        found.boxes = found.boxes * window.reduction + np.tile(window.area[:2], 2)
        if window.reduction > 1:  # its last pixels may reach past the raster
            found.boxes[:, 2:] = np.minimum(found.boxes[:, 2:], window.area[2:])
        starts, ends = found.boxes[:, :2], found.boxes[:, 2:]
        centres, sides = (starts + ends) / 2, (ends - starts).max(axis=1)
        beyond = np.maximum(window.core[:2] - centres, centres - window.core[2:]).max(axis=1)
        sized = (window.shortest <= sides) & (sides <= window.longest)
        return found[sized & (beyond <= _SLACK * sides)].to_dict()

    def join(self, parts: Sequence[Columns]) -> Detections:
        """All the windows' objects, best first. Where several saw one, it is kept once."""

        def column(name: str) -> list[Any]:
            return [value for part in parts for value in part.get(name, ())]

        found = Detections(
            np.transpose([column(edge) for edge in ("x1", "y1", "x2", "y2")]),
            column("score"),
            column("label"),
            probabilities=column("probability") if self._detector.calibrated else None,
            angles=column("angle") if self._detector.rotates else None,
        )
        found = found[np.argsort(-found.scores, kind="stable")]
        classes = np.full(len(found), -1)
        for number, grammar in enumerate(self._grammars):
            rows = np.flatnonzero(found.labels == grammar.name)
            kept, _ = suppress(found.boxes[rows], found.scores[rows], grammar.suppression)
            classes[rows[kept]] = number
        found, classes = found[classes >= 0], classes[classes >= 0]
        return found[unrivalled(self._grammars, found.boxes, classes, found.scores)]

    def _lay_out(self) -> Iterator[Window]:
        zoom = self._options.get("zoom", 1)
        # The next reduction must be able to find what is too long for this one.
        finest = max(map(_longest_window, self._grammars))
        longest = max(_LONGEST_OBJECT, _STEP * finest / _SHARED_SIZES) / zoom
        margin = math.ceil(longest * (1 / 2 + _SLACK + _CONTEXT))
        enlarged = zoom * max(grammar.pyramid.zoom for grammar in self._grammars)
        core = max(_CORE / max(enlarged, 1), margin)
        shortest, reduction = 0.0, 1
        while shortest <= _ELONGATION * self._largest_size():
            across, down = (
                _cut(length, core * reduction, margin * reduction)
                for length in (self._raster.cols, self._raster.rows)
            )
            is_whole = len(across) == len(down) == 1
            limit = math.inf if is_whole else longest * reduction
            for (y1, y2, top, bottom), (x1, x2, left, right) in itertools.product(down, across):
                area = Area(x1, y1, x2, y2)
                yield Window(area, (left, top, right, bottom), reduction, shortest, limit)
            if is_whole:
                return
            shortest, reduction = _SHARED_SIZES * limit, _STEP * reduction

    def _largest_size(self) -> float:
        if self._options.get("max_size") is not None:
            return float(self._options["max_size"])
        if self._options.get("min_size") is not None:  # it replaces the classes' ranges
            return math.inf
        return max(grammar.max_size for grammar in self._grammars)

    def _detect_reduced(self, pixels: Array, reduction: int) -> Detections:
        """Limits on the size still refer to the raster itself."""
        if reduction == 1:
            return self._detector.detect(pixels, **self._options)
        sizes = {
            name: self._options[name] / reduction
            for name in ("min_size", "max_size")
            if self._options.get(name) is not None
        }
        # One under the model's windows would enlarge the picture again.
        if sizes.get("min_size", math.inf) < max(map(_longest_window, self._grammars)):
            sizes["min_size"] = 0
        grammars = [
            replace(
                grammar,
                min_size=grammar.min_size / reduction,
                size_penalty=grammar.size_penalty._replace(
                    below=grammar.size_penalty.below / reduction
                ),
                max_size=grammar.max_size / (reduction if grammar.max_size < ANY_SIZE else 1),
            )
            for grammar in self._grammars
        ]
        return Detector(grammars).detect(pixels, **(self._options | sizes))


def on_data(boxes: Array, valid: Array) -> Array:
    """Which boxes lie mostly on pixels that hold data."""
    edges = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])]).clip(0).astype(int)
    patches = (valid[y1:y2, x1:x2] for x1, y1, x2, y2 in edges.tolist())
    return np.array([np.count_nonzero(p) > (1 - _MOST_NO_DATA) * p.size for p in patches], bool)


def _longest_window(grammar: Grammar) -> float:
    """In pixels: a class finds objects of this length, whatever their shape."""
    cells = max(max(rule.window.rows, rule.window.cols) for rule in grammar.components)
    spec = grammar.pyramid
    stride = spec.features.stride if isinstance(spec.features, FeatureKind) else spec.cell_size
    return cells * stride / spec.zoom


def _cut(length: int, core: float, margin: int) -> list[tuple[int, int, float, float]]:
    """Equal parts of one side: the start and end of what is read, then those of its core."""
    count = max(math.ceil((length - 2 * margin) / core), 1)
    seams = [-math.inf, *(length * i // count for i in range(1, count)), math.inf]
    return [
        (int(max(start - margin, 0)), int(min(end + margin, length)), start, end)
        for start, end in itertools.pairwise(seams)
    ]
