"""Runs the backbone over views of the training images, and labels the cells of their maps."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._typing import Array
from ...boxes import areas
from ...features.networks.backbone import Backbone
from ...images import spread
from ...progress import track
from ..blanks import Blank
from ..data import TrainingData
from ..pictures import map_numbered
from .cache import NO_FOLD, Cache, Example
from .pasting import Cutouts
from .targets import BACKGROUND, IGNORED, Objects, assign
from .views import LONGEST, Level, Pose, Source, map_boxes, map_points
from .whitening import Whitening

_WHITENING_IMAGES, _WHITENING_VIEWS = 30, 40
_CELLS_OF_VIEW = 0.9  # on average, for each cell of the image's finest level
_MOST_VIEWS = 100  # of each part of an image, beyond which they add nothing
_VIEWS_AT_ONCE = 24
_VISIBLE = 0.5  # an object that a view cuts down to less is ignored


class ExampleMaker:
    def __init__(self, data: TrainingData, backbone: Backbone, zoom: float, turned: bool) -> None:
        self._data, self._backbone, self._zoom, self._turned = data, backbone, zoom, turned
        self._rng = data.rng("views")
        self._objects = [self._objects_of(number) for number in range(len(data.images))]
        sides = np.maximum(data.sizes * zoom / backbone.stride, 1)
        occupied = np.array([(own.classes >= 0).any() for own in self._objects])
        # Images without objects get at most as many views as those with them.
        cells = sides.prod(axis=1) * _CELLS_OF_VIEW
        shares = np.where(occupied, 1, min(cells[occupied].sum() / (cells[~occupied].sum() + 1), 1))
        self._views = shares * np.maximum(sides / LONGEST, 1).prod(axis=1)
        self.cells = float(shares @ cells)
        """That it takes to see the images once."""
        self.whitening = self._whitening(np.flatnonzero(occupied).tolist())
        self._cutouts = Cutouts(data, self._objects)

    def add_views(
        self, cache: Cache, cells: float, unmirrored: frozenset[int] = frozenset()
    ) -> None:
        """About this many cells. Every second view is a mirror image, but for those classes."""
        wanted = np.cumsum(self._views) * min(cells / self.cells, _MOST_VIEWS)
        counts = np.diff(np.floor(wanted + self._rng.random()), prepend=0).astype(int)
        # Tasks are small, and their seeds are drawn here, so threads and clusters change nothing.
        tasks = [
            (number, min(count - start, _VIEWS_AT_ONCE), self._rng.integers(1 << 63))
            for number, count in enumerate(counts.tolist())
            for start in range(0, count, _VIEWS_AT_ONCE)
        ]

        def examples(task: int, pixels: Array) -> list[tuple[Example, bool]]:
            number, count, seed = tasks[task]
            rng = np.random.default_rng(seed)
            source, first = self._source(number, pixels), int(rng.integers(2))
            fold_of, made = partial(self._data.folds.of, number), []
            for i in range(count):
                objects, pasted = self._cutouts.added(number, self._objects[number], rng)
                mirrored = (first + i) % 2 == 1 and unmirrored.isdisjoint(objects.classes.tolist())
                pose = Pose(mirrored, self._turned, pasted)
                levels = [self._labelled(objects, fold_of, own) for own in source.view(pose, rng)]
                made.append((Example.joined(levels), pose.mirrored))
            return made

        results = self._data.map(examples, [number for number, _, _ in tasks])
        for made in track(results, f"Running {self._backbone.name}", len(tasks)):
            for example, mirrored in made:
                cache.add(example, mirrored)

    def add_blank(self, cache: Cache, blank: Blank) -> None:
        """It is shown as it is, not at the zoom of the images."""
        nothing = Objects(np.empty((0, 4)), np.empty(0, int), np.empty(0, bool))
        level = Level(blank.pixels, np.eye(3))
        example = self._labelled(nothing, lambda boxes: np.full(len(boxes), NO_FOLD), level)
        empty = blank.is_empty(self._centres(level, example.shapes[0]))
        example.classes[:] = np.where(empty, BACKGROUND, IGNORED)
        cache.add(example, mirrored=False)

    def _objects_of(self, number: int) -> Objects:
        names, truth = self._data.classes, self._data.annotations[number]
        truth = truth[np.isin(truth.labels, names)]
        classes = np.array([names.index(label) for label in truth.labels.tolist()], int)
        return Objects(truth.boxes, np.where(truth.difficult, IGNORED, classes), truth.crowd)

    def _source(self, number: int, pixels: Array) -> Source:
        boxes, backbone = self._objects[number].boxes, self._backbone
        return Source(pixels, boxes, self._zoom, backbone.stride, backbone.octaves)

    def _whitening(self, occupied: list[int]) -> Whitening:
        numbers = spread(occupied, _WHITENING_IMAGES)
        sources = map_numbered(self._source, self._data.images, numbers)

        def pictures() -> Iterator[Array]:
            for source in sources:
                for i in range(_WHITENING_VIEWS // len(numbers)):
                    levels = source.view(Pose(i % 2 == 1, self._turned), self._rng)
                    yield from (level.pixels for level in levels)

        return Whitening(self._backbone, pictures())

    def _labelled(
        self, objects: Objects, fold_of: Callable[[Array], Array], level: Level
    ) -> Example:
        whole = map_boxes(objects.boxes, level.transform)
        boxes = whole.clip(0, np.tile(level.pixels.shape[1::-1], 2))
        classes = np.where(areas(boxes) < _VISIBLE * areas(whole), IGNORED, objects.classes)
        seen, examples = areas(boxes) > 0, []
        for octave, features in enumerate(self.whitening.maps(level.pixels)[: level.octaves]):
            rows, cols, channels = features.shape
            in_cells = boxes[seen] / (self._backbone.stride << octave) - self._backbone.centre
            targets = assign(Objects(in_cells, classes[seen], objects.crowd[seen]), (rows, cols))
            folds = fold_of(self._centres(level, (rows, cols), octave)).astype(np.int16)
            examples.append(
                Example(features.reshape(-1, channels), [(rows, cols)], *targets, folds)
            )
        return Example.joined(examples)

    def _centres(self, level: Level, shape: tuple[int, int], octave: int = 0) -> Array:
        """Of a map's cells, as boxes of no size in the image."""
        cells = np.indices(shape).reshape(2, -1)[::-1].T + self._backbone.centre
        points = cells * (self._backbone.stride << octave)
        return np.tile(map_points(points, np.linalg.inv(level.transform)), 2)
