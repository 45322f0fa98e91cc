"""MobileNetV4-Conv-Small (Qin et al. 2024), with the ImageNet weights of timm."""

from functools import partial

import numpy as np

from ..._typing import Arrays
from .backbone import Backbone, Tap
from .graph import Graph
from .weights import pretrained

_REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
_REVISION = "331fb803779522b685cf942e15f914fb6741c1eb"
_EPSILON = 1e-5  # of batch normalisation
_BOTTLENECKS = 6  # in each of stages 2 and 3


def mobilenet() -> Backbone:
    layers = partial(_layers, pretrained("mobilenet", _REPOSITORY, _REVISION))
    taps = (Tap(64, 8), Tap(96, 16), Tap(960, 32))
    return Backbone("mobilenet", taps, layers, stride=16, centre=0.0, fast=True, window=1024)


def _layers(weights: Arrays, graph: Graph, x: str) -> list[str]:
    def unit(x: str, conv: str, norm: str, stride: int = 1, relu: bool = True) -> str:
        """A convolution, with its batch normalisation folded in."""
        kernel = weights[f"{conv}.weight"]
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _EPSILON)
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        groups = len(kernel) if kernel.shape[1] == 1 else 1
        x = graph.conv(x, kernel * gain[:, None, None, None], bias, stride, group=groups)
        return graph.op("Relu", x) if relu else x

    def plain(x: str, block: str, stride: int = 1) -> str:
        return unit(x, f"blocks.{block}.conv", f"blocks.{block}.bn1", stride)

    def bottleneck(x: str, block: str, stride: int) -> str:
        y = x
        for step in ("dw_start", "pw_exp", "dw_mid", "pw_proj"):
            if f"{(name := f'blocks.{block}.{step}')}.conv.weight" in weights:
                own = stride if step == "dw_mid" else 1
                y = unit(y, f"{name}.conv", f"{name}.bn", own, step in ("pw_exp", "dw_mid"))
        return graph.op("Add", x, y) if stride == 1 else y

    x = unit(x, "conv_stem", "bn1", 2)
    x = plain(plain(x, "0.0", 2), "0.1")
    stages = [plain(plain(x, "1.0", 2), "1.1")]
    for stage in (2, 3):
        x = stages[-1]
        for block in range(_BOTTLENECKS):
            x = bottleneck(x, f"{stage}.{block}", 1 if block else 2)
        stages.append(x)
    return [stages[0], stages[1], plain(stages[2], "4.0")]
