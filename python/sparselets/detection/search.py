"""How a class's detections are looked for. Compression fits these settings, and they are saved.

A proposer finds candidates, the screen rules out most of those whose scores are rough, and the rest
are rescored exactly. docs/architecture.md describes the stages.
"""

from enum import IntEnum
from typing import NamedTuple

from .._core import DENSITIES


class Proposer(IntEnum):
    """A class runs by an exact scan if its filters have changed so that its own does not apply."""

    EXACT_SCAN = 0
    SPARSELET_SCAN = 1
    NESTED_ESTIMATES = 2


class SparseletSettings(NamedTuple):
    """The margin is fitted under the other values. The last two are shares of it."""

    margin: float = 0.0
    """By which a proposal may fall short of the score."""
    reach: int = 6
    """The longest move in a proposal."""
    span: float = 0.45
    """The costliest move in a proposal, as a share of the responses' range."""
    radius: int = 3
    """The screen tries the moves this near to the cheapest."""
    allowance: float = 0.1
    """By which the screen may fall short of the score."""
    least_shortfall: float = 0.1
    """A screened score is at least this far above the proposal."""


class OperatingPoint(NamedTuple):
    """One way to estimate a star model's scores on nested atoms, and what that is worth."""

    part_atoms: int
    """How many of the first are used."""
    root_atoms: int
    stride_y: int = 1
    """Between the responses of a part: 1 or 2."""
    stride_x: int = 1
    reach: int = 3
    """The longest move in an estimate."""
    span: float = 3.0
    """The costliest one, in standard deviations of the part's responses."""
    radius: int = 1
    """The screen tries the moves this near to the estimate's."""
    allowance: float = 0.0
    """By which the screen may fall short of the score."""
    gain: float = 1.0
    """Apart from its biases, a score seldom exceeds gain * estimate + its component's offset."""
    offsets: tuple[float, ...] = ()
    offset_discount: float = 0.0
    """Taken off the offsets: all of it at thresholds up to `weak`, and none from `strong`."""
    allowance_discount: float = 0.0
    weak: float = 0.0
    strong: float = 0.0
    thresholds: tuple[float, ...] = (1e9,) * len(DENSITIES)
    """At which each cell has `DENSITIES` candidates. Below the first, the point is not used."""


class Search(NamedTuple):
    proposer: Proposer = Proposer.EXACT_SCAN
    sparselets: SparseletSettings = SparseletSettings()
    points: tuple[OperatingPoint, ...] = ()
    """For nested estimates, roughest first."""
    rounding_deviations: float = 6.0
    """Of a 16-bit scan's rounding error, by which a candidate may lie under the threshold."""
    error_deviations: float = 4.0
    """Of a filter's error, by which a response may exceed the best one seen. That is its slack."""
    inflation: float = 0.25
    """The share by which a rough score's bound is raised beyond the threshold."""
    peak_stretch: float = 1.5
    """The share by which the estimated peak of a strong candidate's part is raised."""
    least_regressed: float = 0.3
    """With `most_regressed`, the factors by which regressing first may change a window's size."""
    most_regressed: float = 2.4
