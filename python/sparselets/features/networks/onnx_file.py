"""A user's own network, from an ONNX file."""

from collections.abc import Sequence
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
_WINDOW = 64  # cells


def read_backbone(path: Path) -> Backbone:
    """The network takes (1, 3, rows, cols) floats, standardised as for ImageNet.

    Its outputs that are maps are the taps. A classifier has none, and is tapped inside.
    """
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError(f"{path}: a network is limited to {_MOST_BYTES >> 30} GiB")
    try:
        model = _loaded(path)
        found = _output_maps(model) or _inner_maps(model)
        if not found:
            raise ValueError("it has no maps")
    except Exception as error:  # protobuf and onnx each have their own
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"{path}: cannot be used as features ({cause}). It must be an ONNX network that takes "
            "(1, 3, rows, cols) floats of any size and computes (1, channels, rows, cols) maps"
        ) from error
    names = sorted(found, key=lambda name: found[name].stride)[-MOST_TAPS:]
    taps = tuple(found[name] for name in names)
    stride = taps[-1].stride
    while stride > _STRIDE and stride % 2 == 0:
        stride //= 2
    if any(taps[-1].stride % own or (own % stride and stride % own) for _, own in taps):
        raise ValueError(f"{path}: the strides of its maps must be multiples of each other")
    layers = partial(_layers, model, names)
    return Backbone(path.name, taps, layers, stride, centre=0, fast=False, window=_WINDOW * stride)


def _loaded(path: Path) -> onnx.ModelProto:
    model = inliner.inline_local_functions(onnx.load(path))
    if next(item.version for item in model.opset_import if not item.domain) < OPSET:
        model = version_converter.convert_version(model, OPSET)
    constants = {item.name for item in model.graph.initializer}
    inputs = [item for item in model.graph.input if item.name not in constants]
    if len(inputs) != 1:
        raise ValueError(f"it has {len(inputs)} inputs")
    model.graph.ClearField("input")
    model.graph.input.extend(inputs)
    return model


def _output_maps(model: onnx.ModelProto) -> dict[str, Tap]:
    # A classifier's last layers may work at one size only, so they are not run.
    ranks = {item.name: len(item.type.tensor_type.shape.dim) for item in model.graph.output}
    return _maps(model, [name for name, rank in ranks.items() if rank in (0, 4)])


def _inner_maps(model: onnx.ModelProto) -> dict[str, Tap]:
    """The last map of each stride, before the layers that classify."""
    nodes = list(model.graph.node)
    last = max((i for i, node in enumerate(nodes) if node.op_type == "Conv"), default=len(nodes))
    heads = (i for i in range(last, len(nodes)) if nodes[i].op_type in ("Flatten", "Gemm"))
    trunk = nodes[: next(heads, len(nodes))]
    maps = _maps(model, [node.output[0] for node in trunk])
    return {name: maps[name] for name in {tap.stride: name for name, tap in maps.items()}.values()}


def _maps(model: onnx.ModelProto, names: Sequence[str]) -> dict[str, Tap]:
    """Those of these tensors that turn out to be maps, when the network is run."""
    if not names:
        return {}
    graph = Graph()
    shapes = [graph.op("Shape", x) for x in _layers(model, names, graph, graph.padded_pixels(1))]
    results = Session(graph.serialised(shapes))(np.zeros((*_PROBE, 3), np.uint8))
    return {
        name: Tap(int(shape[1]), int(_PROBE[0] // shape[2]))
        for name, shape in zip(names, results, strict=True)
        if len(shape) == 4 and shape[0] == 1 and shape[2] > 1
        if (shape[2:] * (_PROBE[0] // shape[2]) == _PROBE).all()
    }


def _layers(model: onnx.ModelProto, maps: Sequence[str], graph: Graph, x: str) -> list[str]:
    """Only the operators that lead to the maps, without the sizes that they were exported at."""
    needed, nodes = set(maps), []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    graph.opsets |= {item.domain: item.version for item in model.opset_import}
    x = graph.standardised(x)
    graph.nodes.append(onnx.helper.make_node("Identity", [x], [model.graph.input[0].name]))
    graph.nodes += nodes[::-1]
    graph.constants += [item for item in model.graph.initializer if item.name in needed]
    return list(maps)
