"""DINOv2-small (Oquab et al. 2023), a vision transformer. Its products run in 8 bits."""

from functools import partial

import numpy as np

from ..._typing import Array, Arrays
from .backbone import Backbone, Tap
from .graph import RUNTIME, Graph
from .quantised import LARGEST_WEIGHT
from .weights import pretrained

_REPOSITORY, _REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_PATCH, _WIDTH, _HEADS, _GRID = 14, 384, 6, 37
_TAPPED = (6, 9, 12)  # blocks
_EPSILON = 1e-6  # of layer normalisation


def dinov2() -> Backbone:
    layers = partial(_layers, pretrained("dinov2", _REPOSITORY, _REVISION))
    taps = (Tap(_WIDTH, _PATCH),) * len(_TAPPED)
    # It recognises little in a picture of a few patches, so coarse levels come from a finer one.
    return Backbone(
        "dinov2", taps, layers, _PATCH, centre=0.5, fast=False, window=48 * _PATCH, octaves=5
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
        roles = [linear(x, f"{name}.{role}") for role in ("query", "key", "value")]
        return graph.op("MultiHeadAttention", *roles, num_heads=_HEADS, domain=RUNTIME)

    x = graph.standardised(x)
    patches = graph.conv(x, *pair("embeddings.patch_embeddings.projection"), _PATCH, pads=[0] * 4)
    shape = graph.op("Shape", patches)
    positions = weights["embeddings.position_embeddings"]
    tokens = graph.op("Transpose", graph.op("Reshape", patches, [1, _WIDTH, -1]), perm=[0, 2, 1])
    tokens = graph.op("Add", tokens, _resized_positions(graph, positions[0, 1:], patches))
    x = graph.op("Concat", weights["embeddings.cls_token"] + positions[:, :1], tokens, axis=1)

    maps = []
    for block in range(max(_TAPPED)):
        name = f"encoder.layer.{block}"
        first, second = (weights[f"{name}.layer_scale{i}.lambda1"] for i in (1, 2))
        y = attention(norm(x, f"{name}.norm1"), f"{name}.attention.attention")
        x = graph.op("Add", x, linear(y, f"{name}.attention.output.dense", first))
        y = graph.op("Gelu", linear(norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        x = graph.op("Add", x, linear(y, f"{name}.mlp.fc2", second))
        if block + 1 in _TAPPED:
            tokens = graph.op("Slice", norm(x, "layernorm"), [1], [np.iinfo(np.int32).max], [1])
            maps.append(graph.op("Reshape", graph.op("Transpose", tokens, perm=[0, 2, 1]), shape))
    return maps


def _resized_positions(graph: Graph, positions: Array, patches: str) -> str:
    """Bicubic resizing, as a product along each axis: `Resize` itself takes fifty times as long."""

    def mixing(axis: int) -> str:
        length = graph.op("Shape", patches, start=axis, end=axis + 1)
        size = graph.op("Concat", length, [_GRID], axis=0)
        return graph.op("Resize", np.eye(_GRID), "", "", size, mode="cubic")

    rows = graph.op("MatMul", mixing(2), positions.reshape(_GRID, -1))
    both = graph.op("MatMul", mixing(3), graph.op("Reshape", rows, [-1, _GRID, _WIDTH]))
    return graph.op("Reshape", both, [-1, _WIDTH])


def _byte_product(graph: Graph, x: str, matrix: Array, bias: Array) -> str:
    """`x @ matrix + bias`, in the form that ONNX Runtime fuses into one operator."""
    steps = np.abs(matrix).max(axis=0) / LARGEST_WEIGHT
    rounded, step, zero = graph.ops("DynamicQuantizeLinear", 3, x)
    whole = np.round(matrix / steps).astype(np.int8)
    product = graph.op("MatMulInteger", rounded, whole, zero, np.zeros(len(steps), np.int8))
    scaled = graph.op("Mul", graph.op("Cast", product, to=1), graph.op("Mul", step, steps))
    return graph.op("Add", scaled, bias)
