"""The feature kind that holds a whole network, so that a saved model needs no download."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from ..._typing import Array, Arrays
from ...storage import decode_text, encode_text
from ..kinds import FeatureKind
from .backbone import Backbone
from .graph import Graph, Session

_LAYOUT = ("channels", "stride", "window", "context", "alignment", "octaves")


class OnnxFeatures(FeatureKind):
    """An ONNX graph from uint8 (rows, cols, 3) pixels to float32 (rows, cols, channels) maps."""

    name = "onnx"
    network: str
    """The name of the backbone, for messages."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        try:
            (self.network,) = decode_text(arrays["network"])
            self.origin = float(arrays["origin"].item())
            for field in _LAYOUT:
                setattr(self, field, int(arrays[field].item()))
            self._session = Session(arrays["graph"].tobytes())
        except (KeyError, ValueError, OverflowError) as error:
            raise ValueError(f"the model's network is damaged ({error})") from None

    @classmethod
    def of_graph(cls, backbone: Backbone, graph: Graph, maps: Sequence[str], channels: int) -> Self:
        """`maps` are an octave apart, and the first has the backbone's stride."""
        model = graph.serialised([graph.cells(x) for x in maps])
        layout = (
            channels,
            backbone.stride,
            backbone.window,
            backbone.window // 8,
            backbone.alignment,
            len(maps),
        )
        return cls(
            {
                "network": encode_text([backbone.name]),
                "graph": np.frombuffer(model, np.uint8),
                "origin": np.array((backbone.centre - 0.5) * backbone.stride),
                **{
                    field: np.array(value, np.int32)
                    for field, value in zip(_LAYOUT, layout, strict=True)
                },
            }
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays)

    def to_arrays(self) -> Arrays:
        return self._arrays

    def map(self, pixels: Array) -> Array:
        return self.maps(pixels)[0]

    def maps(self, pixels: Array) -> list[Array]:
        return self._session(pixels)

    def __repr__(self) -> str:
        return f"OnnxFeatures({self.network}, {self.channels} channels)"
