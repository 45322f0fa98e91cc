"""The head: a few convolutions from cached features to each cell's scores and box."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy import special

from ..._typing import Array
from ...features.networks.projection import Layer

BOX = 4
"""The last outputs: how far a box's left, top, right and bottom lie beyond its window's."""
_CHUNK = 512  # cells whose patches fit the processor's cache
_SIDES = (1, 3, 3, 1)  # of the layers
_PRIOR = 0.01  # the probability of an object in a cell, before training


@lru_cache(maxsize=512)
def _grid(rows: int, cols: int) -> Array:
    numbers = np.pad(np.arange(rows * cols).reshape(rows, cols), 1, constant_values=-1)
    return np.lib.stride_tricks.sliding_window_view(numbers, (3, 3)).reshape(-1, 9)


def neighbours(shapes: Sequence[Sequence[int]]) -> Array:
    """For the cells of maps laid end to end, the 3 x 3 around each. Beyond a map's edge is -1."""
    grids = [_grid(*shape) for shape in shapes]
    starts = np.cumsum([0, *map(len, grids)])
    return np.concatenate([np.where(g < 0, -1, g + s) for g, s in zip(grids, starts, strict=False)])


class Head:
    """Hidden layers with ReLU, then a filter for each class and four for the box."""

    def __init__(self, layers: list[Layer]) -> None:
        self.layers = layers

    @classmethod
    def random(cls, widths: Sequence[int], classes: int, rng: np.random.Generator) -> "Head":
        """`widths` are the channels of the features and of the three hidden layers."""
        layers = []
        for side, (inputs, outputs) in zip(_SIDES, pairwise([*widths, classes + BOX]), strict=True):
            weights = rng.standard_normal((side, side, inputs, outputs), np.float32)
            layers.append(Layer(weights / (side * inputs**0.5), np.zeros(outputs, np.float32)))
        layers[-1].weights[:] *= 0.05
        layers[-1].bias[:-BOX] = special.logit(_PRIOR)
        return cls(layers)

    def copy(self) -> "Head":
        return Head([Layer(own.weights.copy(), own.bias.copy()) for own in self.layers])

    @property
    def parameters(self) -> list[Array]:
        return [array for layer in self.layers for array in layer]

    def forward(self, cells: Array, around: Array) -> list[Array]:
        """Every layer's input, then the outputs. All but the first end in a row of zeros."""
        values = [cells]
        for layer in self.layers:
            out = np.empty((len(cells) + 1, len(layer.bias)), np.float32)
            matrix = layer.weights.reshape(-1, len(layer.bias))
            for start in range(0, len(cells), _CHUNK):
                rows = slice(start, min(start + _CHUNK, len(cells)))
                np.matmul(_patches(layer, values[-1], around, rows), matrix, out=out[rows])
            out[:-1] += layer.bias
            out[-1] = 0
            values.append(out if layer is self.layers[-1] else np.maximum(out, 0, out=out))
        return values

    def backward(
        self, values: list[Array], around: Array, rows: Array, slopes: Array
    ) -> list[Array]:
        """The gradient of `parameters`, from the loss's slopes at a few rows of the outputs."""
        gradients: list[Array] = []
        for layer, inputs in zip(self.layers[::-1], values[-2::-1], strict=True):
            products = _patches(layer, inputs, around, rows).T @ slopes
            gradients += [slopes.sum(axis=0), products.reshape(layer.weights.shape)]
            if layer is self.layers[0]:
                break
            if len(layer.weights) > 1:
                # The slopes flow back through the turned filters, to the cells around `rows`.
                dense = np.zeros((len(inputs), slopes.shape[1]), np.float32)
                reached = np.zeros(len(inputs), bool)
                dense[rows], reached[around[rows]] = slopes, True
                rows = np.flatnonzero(reached[:-1])
                slopes = _patches(layer, dense, around, rows)
            turned = layer.weights[::-1, ::-1].swapaxes(2, 3).reshape(-1, inputs.shape[1])
            slopes = slopes @ turned
            slopes *= inputs[rows] > 0
        return gradients[::-1]


def _patches(layer: Layer, inputs: Array, around: Array, rows: Array | slice) -> Array:
    if len(layer.weights) == 1:
        return inputs[rows]
    return inputs.take(around[rows], axis=0).reshape(-1, 9 * inputs.shape[1])
