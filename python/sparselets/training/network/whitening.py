"""Shrinks a backbone's taps to a few hundred bytes a cell, which training can cache."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...features.networks.backbone import Backbone
from ...features.networks.graph import Graph, Session
from ...features.networks.projection import Layer, block_side, octave_maps, projected_taps
from ...runtime import thread_map

_CHANNELS = (288, 64, 32)  # kept of each tap, deepest first
_DEVIATION = 16  # of a cached feature, so that a byte holds eight deviations each way
_SPREAD_POWER = 0.35  # of a component's variance: its deviation as the head sees it


class _Components(NamedTuple):
    projection: Layer
    gains: Array


class Whitening:
    """Each tap's principal components, measured on some pictures."""

    projections: list[Layer]
    """From each tap to its share of the cached features."""
    gains: Array
    """From cached features to the head's inputs, in which the main components stay the larger."""

    def __init__(self, backbone: Backbone, pictures: Iterable[Array]) -> None:
        sides = [block_side(backbone, tap) for tap in backbone.taps]
        moments = _moments(backbone, sides, pictures)
        taps = list(map(_components, moments, sides, _CHANNELS[: len(sides)][::-1]))
        self.projections = [own.projection for own in taps]
        self.gains = np.concatenate([own.gains for own in taps], dtype=np.float32)
        graph = Graph()
        joined = graph.op("Concat", *projected_taps(graph, backbone, self.projections), axis=1)
        maps = map(graph.cells, octave_maps(graph, backbone, joined))
        rounded = [graph.op("QuantizeLinear", x, 1.0, np.int8(0)) for x in maps]
        self._session = Session(graph.serialised(rounded))

    def maps(self, pixels: Array) -> list[Array]:
        """The int8 (rows, cols, channels) features to cache, for each of the backbone's octaves."""
        return self._session(pixels)


def _moments(backbone: Backbone, sides: list[int], pictures: Iterable[Array]) -> list[Array]:
    """For each tap, the summed products of its features and of a last one that is always 1."""
    graph = Graph()
    session = Session(graph.serialised(backbone.add_to(graph)))

    def products(planes: Array, side: int) -> Array:
        _, channels, rows, cols = planes.shape
        squares = planes.reshape(channels, rows // side, side, cols // side, side)
        features = squares.transpose(2, 4, 0, 1, 3).reshape(side * side * channels, -1)
        features = np.pad(features, [(0, 1), (0, 0)], constant_values=1)
        return features @ features.T

    totals: list[Array] = [np.zeros(1)] * len(sides)
    for own in thread_map(lambda pixels: list(map(products, session(pixels), sides)), pictures):
        totals = list(map(np.add, totals, own))
    return totals


def _components(moments: Array, side: int, count: int) -> _Components:
    moments = moments / moments[-1, -1]
    mean = moments[-1, :-1]
    variances, directions = np.linalg.eigh(moments[:-1, :-1] - np.outer(mean, mean))
    # A few small pictures leave some directions empty, which others would then fill past a byte.
    variances = variances[-count:].clip(1e-3 * variances[-1] + 1e-9)
    weights = directions[:, -count:] * _DEVIATION / np.sqrt(variances)
    spreads = variances**_SPREAD_POWER
    return _Components(
        Layer(weights.reshape(side, side, -1, len(variances)), -mean @ weights),
        spreads / np.sqrt(np.mean(spreads**2)) / _DEVIATION,
    )
