"""Trains the paper's classifier: a layout, parts, an SVM and its calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._typing import Array, ImageLike
from ...banks import Bank
from ...images import as_image, map_images, spread
from ...learn.samples import Samples
from ..calibration import TemperatureScaling
from ..layout import PartLayout
from ..parts import PartDescriber
from .mining import PatchLda, mine_parts
from .task import HeldOut, Task, Trained

_PART_CELLS = 6
_PARTS_PER_CLASS = 144
_PILOT_PARTS = 8  # per class
# A quarter of the parts gives nearly the temperature that all of them do.
_VALIDATION_SHARE, _VALIDATION_PARTS = 4, 144
_SIZES = (192, 384)
# Views and grid for pictures with no upright, such as aerial ones, and for photographs.
_LAYOUTS = ((8, 1), (2, 2))


def default_part_count(n_images: int, n_classes: int) -> int:
    return min(_PARTS_PER_CLASS * n_classes, max(2 * n_images, 32 * n_classes))


@dataclass(frozen=True)
class PartTrainer:
    """Each stage runs when it is first needed. A setting left at None is chosen."""

    task: Task
    n_parts: int | None = None
    own_bank: Bank | None = None
    """The user's detectors, which take the place of mined ones."""
    size: int | None = None
    views: int | None = None
    grid: int | None = None

    def train(self) -> Trained:
        calibration = TemperatureScaling.fit(*self.validation)
        if self.own_bank is None:
            rows = np.arange(len(self.task.images))
            bank = self._mine(self._layout, rows, self._part_count, self._lda)
            descriptors = self._layout.describe_all(bank, self.task.images)
        else:
            bank, descriptors = self.own_bank, self._own_descriptors.copy()
        return Trained(PartDescriber(self._layout, bank), self.task.fit(descriptors), calibration)

    @property
    def pilot(self) -> HeldOut:
        """The results of a short trial with few parts."""
        return self._pilots[self._layout]

    @cached_property
    def validation(self) -> HeldOut:
        """Each fold mines anew: a part answers far more strongly to the pictures it came from."""
        if self.own_bank is not None:
            return self.task.cross_validate(lambda _: self._own_descriptors)
        count = max(self._part_count // _VALIDATION_SHARE, min(self._part_count, _VALIDATION_PARTS))

        def describe(training: Array) -> Array:
            bank = self._mine(self._layout, training, count, self._lda)
            return self._layout.describe_all(bank, self.task.images)

        return self.task.cross_validate(describe)

    @property
    def _part_count(self) -> int:
        return self.n_parts or default_part_count(len(self.task.images), self.task.n_classes)

    @cached_property
    def _layouts(self) -> list[PartLayout]:
        """Those that the settings leave open."""
        # Reading every picture now finds a bad one before the long work, not after.
        areas = list(map_images(lambda image: as_image(image)[..., 0].size, self.task.images))
        size = self.size or int(np.clip(np.median(np.sqrt(areas)), *_SIZES))
        channels = {} if self.own_bank is None else {"channels": self.own_bank.shape[3]}
        options = (
            PartLayout(
                size,
                views if self.views is None else self.views,
                grid if self.grid is None else self.grid,
                **channels,
            )
            for views, grid in _LAYOUTS
        )
        return list(dict.fromkeys(options))

    @cached_property
    def _layout(self) -> PartLayout:
        if len(self._layouts) == 1:
            return self._layouts[0]
        return min(self._layouts, key=lambda layout: self._pilots[layout].hinge_loss)

    @cached_property
    def _pilots(self) -> dict[PartLayout, HeldOut]:
        return {layout: self._pilot(layout) for layout in self._layouts}

    @cached_property
    def _lda(self) -> PatchLda:
        return self._measure(self._layout, self.task.images)

    @cached_property
    def _own_descriptors(self) -> Array:
        assert self.own_bank is not None
        return self._layout.describe_all(self.own_bank, self.task.images)

    def _pilot(self, layout: PartLayout) -> HeldOut:
        split, bank = self.task.pilot_split(), self.own_bank
        if bank is None:
            count = max(_PILOT_PARTS * self.task.n_classes, 64)
            lda = self._measure(layout, self.task.at(split.training))
            bank = self._mine(layout, split.training, count, lda)
        return self.task.trial(split, lambda rows: layout.describe_all(bank, self.task.at(rows)))

    def _measure(self, layout: PartLayout, images: Sequence[ImageLike]) -> PatchLda:
        shape = (_PART_CELLS, _PART_CELLS, layout.channels)
        return PatchLda(Samples(spread(images, 500), layout.maps), shape, self.task.seed)

    def _mine(self, layout: PartLayout, rows: Array, count: int, lda: PatchLda) -> Bank:
        _, labels = np.unique(self.task.labels[rows], return_inverse=True)
        samples = Samples(self.task.at(rows), layout.maps)
        return mine_parts(samples, labels, count, lda, self.task.seed)
