"""What the boxes say of the work: how far to zoom, and how long to train how large a head."""

from typing import NamedTuple

import numpy as np

from ...boxes import areas
from ...features.networks.backbone import Backbone
from ..data import TrainingData
from .targets import SIZES

# The size, in cells, of the smaller objects on the finest level. Enlarging is slow, so does less.
_SHRUNK_CELLS, _ENLARGED_CELLS = 3.5, 2.75
_SHRUNK_CELLS_IF_SLOW = 5.0  # a slow network is chosen for its accuracy
_SMALLER = 0.75  # than the smallest labelled objects: a size that must still be found
_MOST_ZOOM = 4
_CELLS_OF_OBJECT, _MOST_EPOCHS = 6000, 14
_LEAST_CACHED, _MOST_CACHED = 400e3, 10e6  # cells; the most take 4 GB
_FOLD_WORK, _FOLD_OBJECTS = 5e6, 80
_RATE, _DECAY = 0.055, 1.8  # for a fit of one step
_LARGE_WORK, _MANY_CLASSES = 6e6, 6


class Stage(NamedTuple):
    cached: float
    """The cells that are cached before it, besides those of the stages before."""
    steps: int


class Schedule(NamedTuple):
    pilot: Stage
    """A short fit without each fold, which shows whether the features suit the objects."""
    held_out: Stage
    """Goes on from each pilot."""
    final_steps: int
    """On all images, going on from the first fold's head."""
    folds: int
    batch_cells: int
    widths: tuple[int, int, int]
    """Of the hidden layers."""

    @property
    def rate(self) -> float:
        """The weights wander as the root of the steps, and a head that wanders far is ruined."""
        return _RATE / self._steps**0.5

    @property
    def decay(self) -> float:
        """Of the weights. It has the same effect over a fit of any length."""
        return _DECAY / (self.rate * self._steps)

    @property
    def _steps(self) -> int:
        return self.pilot.steps + self.held_out.steps + self.final_steps


def choose_zoom(data: TrainingData, backbone: Backbone) -> float:
    """For the smallest tenth of the objects, and for the smallest quarter of each class."""
    sizes = [np.sqrt(areas(data.boxes(name))).clip(1) / backbone.stride for name in data.classes]
    small = min(np.quantile(np.concatenate(sizes), 0.1), *(np.quantile(s, 0.25) for s in sizes))
    smallest = _SMALLER * min(np.quantile(own, 0.03) for own in sizes)
    cells = _SHRUNK_CELLS if backbone.fast else _SHRUNK_CELLS_IF_SLOW
    shrunk = min(max(cells / small, SIZES[0] / smallest), 1)
    return float(min(max(_ENLARGED_CELLS / small, shrunk), _MOST_ZOOM, data.largest_zoom))


def choose_schedule(data: TrainingData, backbone: Backbone, epoch_cells: float) -> Schedule:
    """`epoch_cells` is what it takes to see the images once."""
    objects = np.array([data.folds.objects[name] for name in data.classes])
    work = min(_CELLS_OF_OBJECT * objects.sum(), _MOST_EPOCHS * epoch_cells)
    cached = float(np.clip(work / (4 if backbone.fast else 6), _LEAST_CACHED, _MOST_CACHED))
    pilot_cached = max(cached / 8, min(cached / 3, 130e3))
    batch = int(np.clip(work / 6000, 1500, 3000))

    def steps(share: float, least: int) -> int:
        return max(int(share * work / batch), least)

    # Every class needs some held-out objects. More folds give it more, if they cost little.
    held = objects.cumsum(axis=1).min(axis=0)
    least, wanted = (1 + int(np.count_nonzero(held[:-1] < count)) for count in (1, _FOLD_OBJECTS))
    folds = max(least, min(wanted, int(_FOLD_WORK / work)))
    large = work > _LARGE_WORK or len(data.classes) >= _MANY_CLASSES or not backbone.fast
    return Schedule(
        pilot=Stage(pilot_cached, steps(0.1, 250)),
        held_out=Stage(cached - pilot_cached, steps(0.55, 450)),
        # A small set's final fit gets the time that fewer folds save.
        final_steps=steps(0.35, 700 + 400 * max(4 - folds, 0)),
        folds=folds,
        batch_cells=batch,
        widths=(128, 64, 96) if large else (64, 48, 48),
    )
