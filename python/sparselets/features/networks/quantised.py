"""Convolutions in 8 bits, for a network whose batch normalisation tells the range of each map."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from ..._typing import Array
from .graph import RUNTIME, Graph

LARGEST_WEIGHT = 63
"""AVX2 adds two products of bytes in 16 bits, which larger weights could overflow."""
_RECTIFIED_REACH, _SIGNED_REACH = 12, 8  # deviations from the mean; maps have long tails


class Coding(NamedTuple):
    """For each channel, a byte b stands for `(b - zero) * steps`."""

    steps: Array
    zero: np.uint8
    means: Array
    """Of the values, over usual pictures."""

    @classmethod
    def signed(cls, means: Array, deviations: Array) -> Self:
        return cls((abs(means) + _SIGNED_REACH * deviations) / 127, np.uint8(128), means)

    @classmethod
    def rectified(cls, means: Array, deviations: Array) -> Self:
        """For the ReLU of normally distributed values. A byte cannot go below 0, which does it."""
        steps = np.maximum(means + _RECTIFIED_REACH * deviations, deviations) / 255
        z = means / deviations
        density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        return cls(steps, np.uint8(0), means * special.ndtr(z) + deviations * density)


class ByteMap(NamedTuple):
    """A map of bytes in a graph."""

    graph: Graph
    name: str
    coding: Coding

    def conv(self, kernel: Array, bias: Array, coding: Coding, stride: int = 1) -> "ByteMap":
        """A kernel of one input channel is depthwise. Both codings are folded into the weights."""
        groups = len(kernel) if kernel.shape[1] == 1 else 1
        steps, zero, means = self.coding
        per_input = (groups, -1, 1, 1)
        exact = kernel * steps.reshape(per_input) / coding.steps[:, None, None, None]
        scales = abs(exact).max(axis=(1, 2, 3)).clip(1e-4) / (127 if groups > 1 else LARGEST_WEIGHT)
        exact /= scales[:, None, None, None]
        whole = _rounded(exact)
        # The bias makes up for what rounding does to the mean (Nagel et al. 2019).
        lost = ((exact - whole) * (means / steps).reshape(per_input)).sum(axis=(1, 2, 3))
        name = self.graph.op(
            "QLinearConv",
            *(self.name, 1.0, zero),
            *(whole.astype(np.int8), scales, np.int8(0)),
            *(1.0, coding.zero, np.round(bias / coding.steps / scales + lost).astype(np.int32)),
            strides=[stride] * 2,
            pads=[kernel.shape[-1] // 2] * 4,
            group=groups,
        )
        return ByteMap(self.graph, name, coding)

    def plus(self, other: "ByteMap") -> "ByteMap":
        """The sum has this map's coding."""
        count, zero = len(self.coding.steps), self.coding.zero
        recoded = other.conv(np.ones((count, 1, 1, 1)), np.zeros(count), self.coding)
        terms = (self.name, 1.0, zero, recoded.name, 1.0, zero)
        return self._replace(name=self.graph.op("QLinearAdd", *terms, 1.0, zero, domain=RUNTIME))

    def floats(self) -> str:
        counts = self.graph.op("DequantizeLinear", self.name, 1.0, self.coding.zero)
        return self.graph.op("Mul", counts, self.coding.steps[:, None, None])


def _rounded(kernel: Array) -> Array:
    """Neighbouring cells are alike, so each square of weights keeps its sum as well as it can."""
    exact = kernel.reshape(*kernel.shape[:2], -1)
    whole = np.floor(exact)
    missing = np.round((exact - whole).sum(axis=2, keepdims=True))
    ranks = (whole - exact).argsort(axis=2).argsort(axis=2)
    return (whole + (ranks < missing)).clip(-127, 127).reshape(kernel.shape)
