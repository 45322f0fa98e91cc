"""The paper's descriptor: the best responses of part detectors to HOG and colour."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from typing import Self

import numpy as np

from .. import _core
from .._typing import Array, Arrays, ImageLike
from ..banks import Bank
from ..features.networks.named import HOG
from ..storage import under_prefix, with_prefix
from .describer import Describer, Evidence, saved_layout
from .layout import SCALES, PartLayout
from .svm import LinearHead

_SAME_SPOT = 0.5  # overlap


@dataclass(frozen=True, eq=False)
class PartDescriber(Describer):
    """Its descriptor runs by level, region and part."""

    layout: PartLayout
    bank: Bank

    @property
    def features(self) -> str:
        return HOG

    def describe_all(self, images: Sequence[ImageLike]) -> Array:
        return self.layout.describe_all(self.bank, images)

    def evidence(self, pixels: Array, head: LinearHead, label: int, count: int) -> Evidence:
        (descriptor,) = head.normalise(self.describe_all([pixels]))
        # A part also counts by being absent, but then there is nothing to show.
        terms = (head.coef[label] * descriptor.clip(0)).reshape(len(SCALES), -1, len(self.bank))
        boxes = self.layout.locate(self.bank, pixels).reshape(-1, 4)
        return Evidence(boxes, terms.sum(axis=1).ravel()).strongest(count, _SAME_SPOT)

    def native_classifier(self, arrays: Arrays) -> _core.SceneClassifier:
        return _core.SceneClassifier(arrays | self._layout_arrays(), self.bank._native)

    def to_arrays(self) -> Arrays:
        return self._layout_arrays() | with_prefix("bank.", self.bank.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        layout = PartLayout(*saved_layout(arrays, len(fields(PartLayout))))
        return cls(layout, Bank.from_arrays(under_prefix("bank.", arrays)))

    def __str__(self) -> str:
        layout = self.layout
        return f"{self.bank!r}; {layout.size} pixels, {layout.views} views, grid {layout.grid}"

    def _layout_arrays(self) -> Arrays:
        return {"layout": np.array(astuple(self.layout), np.int32)}
