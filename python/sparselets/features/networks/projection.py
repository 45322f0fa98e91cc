"""Joins a backbone's taps into one map, through a linear projection of each."""

from collections.abc import Sequence
from typing import NamedTuple

from ..._typing import Array
from .backbone import Backbone, Tap
from .graph import Graph


class Layer(NamedTuple):
    """A convolution."""

    weights: Array
    """(side, side, inputs, outputs)."""
    bias: Array

    def add_to(self, graph: Graph, x: str, stride: int = 1, **attributes: object) -> str:
        return graph.conv(x, self.weights.transpose(3, 2, 0, 1), self.bias, stride, **attributes)


def block_side(backbone: Backbone, tap: Tap) -> int:
    """How many of a tap's cells, each way, make one cell of the joined map."""
    return max(backbone.stride // tap.stride, 1)


def projected_taps(graph: Graph, backbone: Backbone, projections: Sequence[Layer]) -> list[str]:
    """Each tap's projection, at the backbone's stride."""
    maps = []
    for x, tap, layer in zip(backbone.add_to(graph), backbone.taps, projections, strict=True):
        x = layer.add_to(graph, x, block_side(backbone, tap), pads=[0] * 4)
        if (factor := tap.stride / backbone.stride) > 1:
            alignment = "half_pixel" if backbone.centre else "asymmetric"
            scales = [1.0, 1.0, factor, factor]
            x = graph.op(
                "Resize", x, "", scales, mode="linear", coordinate_transformation_mode=alignment
            )
        maps.append(x)
    return maps


def octave_maps(graph: Graph, backbone: Backbone, joined: str) -> list[str]:
    """The joined map, without what only covers padding, and the coarser levels that it gives."""
    maps = [graph.cropped(joined, backbone.stride)]
    for _ in range(backbone.octaves - 1):
        halving = {"kernel_shape": [2, 2], "strides": [2, 2], "auto_pad": "SAME_UPPER"}
        maps.append(graph.op("AveragePool", maps[-1], **halving))
    return maps
