"""A descriptor from a pretrained network: the mean and the spread of each channel of its maps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from .. import _core
from .._typing import Array, Arrays, ImageLike
from ..features.kinds import kinds_from_arrays, kinds_to_arrays
from ..features.networks import OnnxFeatures
from ..features.networks.backbone import Backbone
from ..features.networks.graph import Graph
from ..images import as_image
from .describer import Describer, Evidence, describe_each, saved_layout
from .svm import LinearHead

_BOXES_A_SIDE = 4  # evidence is summed in squares, this many of which span a square picture
_TOUCHING = 0.01  # overlap


def scene_kind(backbone: Backbone) -> OnnxFeatures:
    """All channels of the backbone's taps, averaged over the cells of the coarsest."""
    graph, stride = Graph(), backbone.alignment
    maps = []
    for x, tap in zip(backbone.add_to(graph), backbone.taps, strict=True):
        block = [stride // tap.stride] * 2
        finer = tap.stride < stride
        maps.append(graph.op("AveragePool", x, kernel_shape=block, strides=block) if finer else x)
    joined, channels = graph.op("Concat", *maps, axis=1), sum(t.channels for t in backbone.taps)
    return OnnxFeatures.of_graph(
        replace(backbone, stride=stride), graph, [graph.cropped(joined, stride)], channels
    )


@dataclass(frozen=True, eq=False)
class NetworkDescriber(Describer):
    """Its descriptor holds the channels' means over the picture, then their standard deviations."""

    kind: OnnxFeatures
    size: int
    """Every picture is resized to about the area of a square with this side."""
    views: int
    """With 2, the descriptor is the mean of the picture's and that of its quarter turn."""

    def __post_init__(self) -> None:
        self._native()  # checks the fields

    @property
    def features(self) -> str:
        return self.kind.network

    def describe_views(self, images: Sequence[ImageLike]) -> Array:
        """(pictures, views, length): the descriptors before the views are averaged."""
        native = self._native()
        rows = describe_each(
            lambda image: native.describe_views(as_image(image)),
            images,
            self.views * native.length(),
        )
        return rows.reshape(len(images), self.views, native.length())

    def describe_all(self, images: Sequence[ImageLike]) -> Array:
        return self.describe_views(images).mean(axis=1)

    def evidence(self, pixels: Array, head: LinearHead, label: int, count: int) -> Evidence:
        shares = self.score_map(pixels, head, label)
        side = max(round(np.sqrt(shares.size) / _BOXES_A_SIDE), 1)
        sums = sliding_window_view(shares, (side, side)).sum(axis=(2, 3))
        corners = np.indices(sums.shape).reshape(2, -1).T[:, ::-1]
        stretch = np.divide(pixels.shape[:2], shares.shape)[::-1]
        boxes = np.hstack([corners * stretch, (corners + side) * stretch])
        return Evidence(boxes, sums.ravel()).strongest(count, _TOUCHING)

    def score_map(self, pixels: Array, head: LinearHead, label: int) -> Array:
        """What each half cell of the picture adds to a class's score, beside its intercept."""
        standardised = (self.describe_all([pixels])[0] - head.mean) * head.scale
        weights = head.coef[label] * head.scale / max(float(np.linalg.norm(standardised)), 1e-12)
        views = []
        for turns, cells in enumerate(self._native().maps(pixels)):
            # A channel's deviation is the mean of these terms, so the score is a mean over cells.
            squares = np.square(cells - cells.mean(axis=(0, 1)))
            terms = squares / np.sqrt(squares.mean(axis=(0, 1))).clip(1e-12)
            scores = (np.concatenate([cells, terms], axis=2) - head.mean) @ weights
            halves = scores.repeat(2, axis=0).repeat(2, axis=1) / (4 * scores.size)
            offset = 2 * self.kind.origin / self.kind.stride
            views.append(np.rot90(ndimage.shift(halves, offset, order=0, mode="nearest"), -turns))
        return np.mean(views, axis=0)

    def native_classifier(self, arrays: Arrays) -> _core.SceneClassifier:
        return _core.SceneClassifier(arrays | self._layout_arrays(), self.kind)

    def to_arrays(self) -> Arrays:
        return self._layout_arrays() | kinds_to_arrays([self.kind])

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        kinds = kinds_from_arrays(arrays)
        if len(kinds) != 1 or not isinstance(kinds[0], OnnxFeatures):
            raise ValueError("a classifier's features must be one network")
        return cls(kinds[0], *saved_layout(arrays, 2))

    def __str__(self) -> str:
        return f"{self.features}; {self.size} pixels, {self.views} view{'s' * (self.views > 1)}"

    def _native(self) -> _core.NetworkDescriber:
        return _core.NetworkDescriber(self.kind, self.size, self.views)

    def _layout_arrays(self) -> Arrays:
        return {"layout": np.array([self.size, self.views], np.int32)}
