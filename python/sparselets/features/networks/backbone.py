"""A backbone: a pretrained network, tapped at a few depths for its maps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from .graph import Graph

MOST_TAPS = 3


class Tap(NamedTuple):
    """One of a backbone's maps."""

    channels: int
    stride: int
    """Pixels between its cells."""


@dataclass(frozen=True)
class Backbone:
    name: str
    taps: tuple[Tap, ...]
    """Shallowest first."""
    layers: Callable[[Graph, str], list[str]]
    """Adds the network to a graph: from a map of pixels to the taps' maps."""
    stride: int
    """Of the one map that the taps are joined into. Theirs are multiples or divisors of it."""
    centre: float
    """Where a cell's view is centred, as a share of the cell. Padded convolutions give 0."""
    fast: bool
    """Whether a pass costs so little that training can show it many views of each image."""
    window: int
    """The longest side, in pixels, that the network is given at once."""
    octaves: int = 1
    """The levels of a pyramid that one pass gives, by averaging its cells. `centre` must be 0.5."""

    @property
    def alignment(self) -> int:
        """The network takes pictures whose sides are multiples of this."""
        return max(self.stride, *(tap.stride for tap in self.taps))

    def add_to(self, graph: Graph) -> list[str]:
        """From the graph's pixels to the taps' maps."""
        return self.layers(graph, graph.padded_pixels(self.alignment))
