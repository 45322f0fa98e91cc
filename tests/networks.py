"""A small network to test with, and figures of the pretrained ones."""

from itertools import pairwise

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

# `summary` of the deepest tap for `rings`, by timm's and transformers' own code.
REFERENCE = {
    "mobilenet": [0.002, 0.0133, 0.0074, 0.0131, 0.0014, 0.0131, 0.0051, 0.0097],
    "dinov2": [0.1843, 0.0284, 0.0981, 0.2663, 0.1667, 0.0636, 0.1855, 0.2341],
}


def rings():
    y, x = np.mgrid[:224, :448]
    waves = [np.sin(np.hypot(x - 90 * i, y - 40 * i) / (3 + 2 * i)) for i in (1, 2, 3)]
    return (127.5 + 127 * np.dstack(waves)).astype(np.uint8)


def summary(planes):
    """For the left and the right half, the means of four runs of channels with mixed signs."""
    signed = planes * np.where(np.arange(len(planes)) % 3, 1, -1)[:, None, None]
    return np.ravel([half.reshape(4, -1).mean(axis=1) for half in np.split(signed, 2, axis=2)])


def save_small(path, outputs=("c3", "c4")):
    """Four random convolutions of stride 2 and a classifier, exported at one size, as is usual."""
    rng, nodes, weights = np.random.default_rng(0), [], []
    for i, (inputs, channels) in enumerate(pairwise((3, 12, 16, 32, 48))):
        kernel = rng.normal(0, (4.5 * inputs) ** -0.5, (channels, inputs, 3, 3))
        weights.append(numpy_helper.from_array(kernel.astype(np.float32), f"w{i}"))
        nodes += [
            helper.make_node("Conv", [f"c{i}", f"w{i}"], [f"x{i}"], strides=[2, 2], pads=[1] * 4),
            helper.make_node("Relu", [f"x{i}"], [f"c{i + 1}"]),
        ]
    nodes += [
        helper.make_node("Transpose", ["c4"], ["channels_last"], perm=[0, 2, 3, 1]),
        helper.make_node("ReduceMean", ["channels_last"], ["mean"], axes=[1, 2]),
        helper.make_node("Flatten", ["mean"], ["logits"]),
    ]
    shapes = {"c0": [1, 3, 64, 64], "c3": [1, 32, 8, 8], "c4": [1, 48, 4, 4], "logits": [1, 48]}
    given, *results = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shapes[name])
        for name in ("c0", *outputs)
    )
    graph = helper.make_graph(nodes, "small", [given], results, weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path
    )
    return path
