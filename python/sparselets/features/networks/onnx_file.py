"""A user's own network, from an ONNX file."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import inliner, version_converter

from .backbone import MOST_TAPS, Backbone, Tap
from .graph import OPSET, Graph, Session

_MOST_BYTES = 1 << 30
_PROBE = (448, 896)  # pixels: multiples of every usual stride
_STRIDE = 16  # at most, of the joined map


def read_backbone(path: Path) -> Backbone:
    """The network takes (1, 3, rows, cols) floats, standardised as for ImageNet.

    Its outputs that are maps are the taps. A classifier has none, and is tapped inside.
    """
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError(f"{path}: a network is limited to {_MOST_BYTES >> 30} GiB")
    try:
        model = _with_free_sizes(path)
        maps = _maps(model)
        layers = partial(_layers, model, maps)
        graph = Graph()
        probe = Session(graph.serialised(layers(graph, graph.standardised_pixels(1))))
        outputs = probe(np.zeros((*_PROBE, 3), np.uint8))
        taps = [_tap(name, out.shape) for name, out in zip(maps, outputs, strict=True)]
    except Exception as error:  # protobuf, onnx and ONNX Runtime each have their own
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"{path}: cannot be used as features ({cause}). It must be an ONNX network that takes "
            "(1, 3, rows, cols) floats of any size and computes (1, channels, rows, cols) maps"
        ) from error
    order = sorted(range(len(taps)), key=lambda i: taps[i].stride)[-MOST_TAPS:]
    deepest = stride = taps[order[-1]].stride
    while stride > _STRIDE and stride % 2 == 0:
        stride //= 2
    if any(
        deepest % taps[i].stride or max(taps[i].stride, stride) % min(taps[i].stride, stride)
        for i in order
    ):
        raise ValueError(f"{path}: the strides of its maps must be multiples of each other")
    layers = partial(_layers, model, [maps[i] for i in order])
    return Backbone(
        path.name,
        tuple(taps[i] for i in order),
        layers,
        stride,
        centre=0.0,
        fast=False,
        window=64 * _STRIDE if deepest <= 32 else 32 * deepest,
    )


def _with_free_sizes(path: Path) -> onnx.ModelProto:
    """With the sizes that it was exported at forgotten, and the ranks of its tensors inferred."""
    model = inliner.inline_local_functions(onnx.load(path))
    if next(item.version for item in model.opset_import if not item.domain) < OPSET:
        model = version_converter.convert_version(model, OPSET)
    constants = {item.name for item in model.graph.initializer}
    inputs = [item for item in model.graph.input if item.name not in constants]
    if len(inputs) != 1 or _rank(inputs[0]) != 4:
        raise ValueError("its input is not one batch of pictures")
    model.graph.ClearField("input")
    model.graph.input.extend(inputs)
    model.graph.ClearField("value_info")
    for dimension, size in zip(
        model.graph.input[0].type.tensor_type.shape.dim, (1, 3, *_PROBE), strict=True
    ):
        dimension.dim_value = size
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def _rank(tensor: onnx.ValueInfoProto) -> int:
    return len(tensor.type.tensor_type.shape.dim)


def _maps(model: onnx.ModelProto) -> list[str]:
    """The outputs that are maps, or else the last map of each size."""

    def rows(tensor: onnx.ValueInfoProto) -> int | None:
        """0 where they are unknown, and None for what is no map."""
        if _rank(tensor) != 4:
            return None if tensor.type.tensor_type.HasField("shape") else 0
        count = tensor.type.tensor_type.shape.dim[2].dim_value
        return None if count == 1 else count

    if outputs := [item.name for item in model.graph.output if rows(item) is not None]:
        return outputs
    known = {item.name: rows(item) for item in model.graph.value_info}
    last = {known[out]: out for node in model.graph.node for out in node.output if known.get(out)}
    if not last:
        raise ValueError("it has no maps")
    return list(last.values())[-MOST_TAPS:]


def _tap(name: str, shape: tuple[int, ...]) -> Tap:
    stride = _PROBE[0] // shape[2] if len(shape) == 4 else 0
    if tuple(stride * side for side in shape[2:]) != _PROBE:
        raise ValueError(f"{name} has shape {shape} for a picture of {_PROBE}")
    return Tap(shape[1], stride)


def _layers(model: onnx.ModelProto, maps: list[str], graph: Graph, x: str) -> list[str]:
    """Only the operators that lead to the maps."""
    needed, nodes = set(maps), []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    graph.opsets |= {item.domain: item.version for item in model.opset_import}
    graph.nodes += [
        onnx.helper.make_node("Identity", [x], [model.graph.input[0].name]),
        *nodes[::-1],
    ]
    graph.constants += [item for item in model.graph.initializer if item.name in needed]
    return maps
