"""DINOv2-small (Oquab et al. 2023), a vision transformer. Its products run in 8 bits."""

from functools import partial

import numpy as np

from ..._typing import Array, Arrays
from .backbone import Backbone, Tap
from .graph import Graph
from .weights import pretrained

_REPOSITORY, _REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_PATCH, _WIDTH, _HEADS, _GRID = 14, 384, 6, 37
_TAPPED = (6, 9, 12)  # blocks
_EPSILON = 1e-6  # of layer normalisation
_LARGEST_WEIGHT = 63  # AVX2 adds two products of bytes in 16 bits, which larger ones could overflow


def dinov2() -> Backbone:
    layers = partial(_layers, pretrained("dinov2", _REPOSITORY, _REVISION))
    taps = (Tap(_WIDTH, _PATCH),) * len(_TAPPED)
    return Backbone(
        "dinov2", taps, layers, stride=_PATCH, centre=0.5, fast=False, window=48 * _PATCH
    )


def _layers(weights: Arrays, graph: Graph, x: str) -> list[str]:
    def pair(name: str) -> tuple[Array, Array]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def norm(x: str, name: str) -> str:
        return graph.op("LayerNormalization", x, *pair(name), epsilon=_EPSILON)

    def linear(x: str, name: str, gain: Array | float = 1.0) -> str:
        matrix, bias = pair(name)
        return _byte_product(graph, x, matrix.T * gain, bias * gain)

    def attention(x: str, name: str) -> str:
        def heads(role: str, order: list[int], gain: float = 1.0) -> str:
            split = graph.op("Reshape", linear(x, f"{name}.{role}", gain), [0, _HEADS, -1])
            return graph.op("Transpose", split, perm=order)

        queries = heads("query", [1, 0, 2], (_WIDTH / _HEADS) ** -0.5)
        shares = graph.op("Softmax", graph.op("MatMul", queries, heads("key", [1, 2, 0])))
        mixed = graph.op("MatMul", shares, heads("value", [1, 0, 2]))
        return graph.op("Reshape", graph.op("Transpose", mixed, perm=[1, 0, 2]), [-1, _WIDTH])

    patches = graph.conv(x, *pair("embeddings.patch_embeddings.projection"), _PATCH, pads=[0] * 4)
    shape = graph.op("Shape", patches)
    (positions,) = weights["embeddings.position_embeddings"]
    grid = positions[1:].T.reshape(1, _WIDTH, _GRID, _GRID)
    patches = graph.op("Add", patches, graph.op("Resize", grid, "", "", shape, mode="cubic"))
    tokens = graph.op("Transpose", graph.op("Reshape", patches, [_WIDTH, -1]))
    x = graph.op("Concat", weights["embeddings.cls_token"][0] + positions[:1], tokens, axis=0)

    maps = []
    for block in range(max(_TAPPED)):
        name = f"encoder.layer.{block}"
        first, second = (weights[f"{name}.layer_scale{i}.lambda1"] for i in (1, 2))
        y = attention(norm(x, f"{name}.norm1"), f"{name}.attention.attention")
        x = graph.op("Add", x, linear(y, f"{name}.attention.output.dense", first))
        y = graph.op("Gelu", linear(norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        x = graph.op("Add", x, linear(y, f"{name}.mlp.fc2", second))
        if block + 1 in _TAPPED:
            tokens = graph.op("Slice", norm(x, "layernorm"), [1], [np.iinfo(np.int32).max])
            maps.append(graph.op("Reshape", graph.op("Transpose", tokens), shape))
    return maps


def _byte_product(graph: Graph, x: str, matrix: Array, bias: Array) -> str:
    """`x @ matrix + bias`, in the form that ONNX Runtime fuses into one operator."""
    steps = np.abs(matrix).max(axis=0) / _LARGEST_WEIGHT
    rounded, step, zero = graph.ops("DynamicQuantizeLinear", 3, x)
    whole = np.round(matrix / steps).astype(np.int8)
    product = graph.op("MatMulInteger", rounded, whole, zero, np.zeros(len(steps), np.int8))
    scaled = graph.op("Mul", graph.op("Cast", product, to=1), graph.op("Mul", step, steps))
    return graph.op("Add", scaled, bias)
