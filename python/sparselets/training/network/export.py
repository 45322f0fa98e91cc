"""Turns a head into an ordinary detector: hidden layers join the network, the rest are filters."""

from collections.abc import Sequence

import numpy as np

from ...detection.calibration import ScoreRange
from ...detection.filters import Filter, Role
from ...detection.grammar import Edge, Grammar, Padding, Rule, Suppression, Voting, Window
from ...features import PyramidSpec
from ...features.networks import OnnxFeatures
from ...features.networks.backbone import Backbone
from ...features.networks.graph import Graph
from ...features.networks.projection import Layer, octave_maps, projected_taps
from .head import BOX, Head
from .targets import WINDOW
from .whitening import Whitening

SCORES = ScoreRange(low=-3.0, high=1.5)
"""A score is the logit of the overlap that the head expects its box to have with an object."""
SUPPRESSION = Suppression(overlap=0.4, covered=1.0)
_VOTING = Voting(overlap=0.55, floor=SCORES.low)
_CHEAP_ZOOM = 0.57  # below it, two levels an octave cost what one does for objects of 80 pixels
_OUTWARDS = np.array([-1, -1, 1, 1], np.float32)


def to_grammars(
    head: Head, names: Sequence[str], backbone: Backbone, whitening: Whitening, zoom: float
) -> list[Grammar]:
    """Not yet calibrated."""
    features = _features(head, backbone, whitening)
    weights, biases = head.layers[-1]
    regressors = [
        Filter(own, Role.REGRESSOR) for own in np.moveaxis(weights[..., -BOX:] * _OUTWARDS, -1, 0)
    ]
    levels = 2 if backbone.fast and zoom < _CHEAP_ZOOM else 1
    window = Window(WINDOW, WINDOW, y=(1 - WINDOW) / 2, x=(1 - WINDOW) / 2)

    def grammar(number: int, name: str) -> Grammar:
        bias, shifts = np.full(3, float(biases[number])), biases[-BOX:] * _OUTWARDS.astype(float)
        return Grammar(
            name,
            [Filter(weights[..., number], Role.ROOT), *regressors],
            [[Rule([Edge(0)], bias, window, regression=shifts, regressor=1)]],
            threshold=0.0,
            recall_threshold=SCORES.low,
            low_threshold=SCORES.low,
            pyramid=PyramidSpec(features, backbone.stride, levels_per_octave=levels, zoom=zoom),
            padding=Padding(-1, -1),
            regresses=True,
            regresses_first=True,
            suppression=SUPPRESSION,
            voting=_VOTING,
        )

    return [grammar(number, name) for number, name in enumerate(names)]


def _features(head: Head, backbone: Backbone, whitening: Whitening) -> OnnxFeatures:
    """The whitening and the first layer are both linear, so one product of each tap does both."""
    first, *others, _ = head.layers
    ends = np.cumsum([len(own.bias) for own in whitening.projections])
    shares = np.split(first.weights[0, 0] * whitening.gains[:, None], ends[:-1])
    folded = [
        Layer(own.weights @ share, own.bias @ share + first.bias / len(shares))
        for own, share in zip(whitening.projections, shares, strict=True)
    ]
    graph = Graph()
    joined = graph.op("Sum", *projected_taps(graph, backbone, folded))
    maps = [graph.op("Relu", x) for x in octave_maps(graph, backbone, joined)]
    for layer in others:
        maps = [graph.op("Relu", layer.add_to(graph, x)) for x in maps]
    return OnnxFeatures.of_graph(backbone, graph, maps, len(others[-1].bias))
