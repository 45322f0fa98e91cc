"""MobileNetV4-Conv-Small (Qin et al. 2024), with the ImageNet weights of timm, in 8 bits."""

from functools import partial

import numpy as np

from ..._typing import Array, Arrays
from .backbone import Backbone, Tap
from .graph import DEVIATION, MEAN, Graph
from .quantised import ByteMap, Coding
from .weights import pretrained

_REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
_REVISION = "331fb803779522b685cf942e15f914fb6741c1eb"
_EPSILON = 1e-5  # of batch normalisation
_BOTTLENECKS = 6  # in each of stages 2 and 3


def mobilenet() -> Backbone:
    layers = partial(_layers, pretrained("mobilenet", _REPOSITORY, _REVISION))
    taps = (Tap(64, 8), Tap(96, 16), Tap(960, 32))
    return Backbone("mobilenet", taps, layers, stride=16, centre=0.0, fast=True, window=1024)


def _layers(weights: Arrays, graph: Graph, pixels: str) -> list[str]:
    def folded(conv: str, norm: str) -> tuple[Array, Array]:
        """A convolution's kernel and bias, with its batch normalisation."""
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _EPSILON)
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        return weights[f"{conv}.weight"] * gain[:, None, None, None], bias

    def moments(*norms: str) -> tuple[Array, Array]:
        """The means and deviations of the sum of these normalisations' outputs."""
        gains, biases = ([weights[f"{n}.{part}"] for n in norms] for part in ("weight", "bias"))
        return np.sum(biases, axis=0), np.linalg.norm(gains, axis=0) + _EPSILON

    def plain(x: ByteMap, block: str, stride: int = 1) -> ByteMap:
        conv, norm = f"blocks.{block}.conv", f"blocks.{block}.bn1"
        return x.conv(*folded(conv, norm), Coding.rectified(*moments(norm)), stride)

    def bottleneck(x: ByteMap, stage: int, block: int) -> ByteMap:
        y, name = x, f"blocks.{stage}.{block}"
        for step in ("dw_start", "pw_exp", "dw_mid"):
            conv, norm = f"{name}.{step}.conv", f"{name}.{step}.bn"
            if f"{conv}.weight" in weights:
                coding = (Coding.signed if step == "dw_start" else Coding.rectified)(*moments(norm))
                y = y.conv(*folded(conv, norm), coding, 2 if (step, block) == ("dw_mid", 0) else 1)
        norms = [f"blocks.{stage}.{i}.pw_proj.bn" for i in range(block + 1)]
        y = y.conv(*folded(f"{name}.pw_proj.conv", norms[-1]), Coding.signed(*moments(*norms)))
        return y.plus(x) if block else y

    # ONNX Runtime is fast only with a multiple of four channels, so the last colour is repeated.
    colours = [0, 1, 2, 2]
    pixels = graph.op("Gather", pixels, colours, axis=1)
    grey = np.uint8(MEAN.mean())
    x = ByteMap(
        graph, pixels, Coding(1 / DEVIATION[colours], grey, ((MEAN - grey) / DEVIATION)[colours])
    )
    kernel, bias = folded("conv_stem", "bn1")
    kernel = kernel[:, colours] / np.reshape([1, 1, 2, 2], (4, 1, 1))
    bias = bias - kernel.sum(axis=(2, 3)) @ x.coding.means
    x = x.conv(kernel, bias, Coding.rectified(*moments("bn1")), 2)
    x = plain(plain(x, "0.0", 2), "0.1")
    stages = [plain(plain(x, "1.0", 2), "1.1")]
    for stage in (2, 3):
        x = stages[-1]
        for block in range(_BOTTLENECKS):
            x = bottleneck(x, stage, block)
        stages.append(x)
    return [x.floats() for x in (stages[0], stages[1], plain(stages[2], "4.0"))]
