"""One class of a detector, as data that can be read, edited and built.

A symbol scores the best of its rules. A rule adds a bias to its edges, each of which places a
filter or an earlier symbol near an anchor. A star model is one symbol with a rule per component.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._core import DENSITIES
from .._typing import Array
from ..features import PyramidSpec
from .filters import Filter

UNBOUNDED = -1
"""As a reach: only the responses bound a part's moves."""
ANY_SIZE = 1e9


class Anchor(NamedTuple):
    """In the child's cells."""

    x: int = 0
    y: int = 0
    octaves: int = 0
    """Below the parent."""


class Costs(NamedTuple):
    """Weights on the terms of a move d, which is the anchor minus the placement."""

    dx2: float = 0.0
    dx: float = 0.0
    dy2: float = 0.0
    dy: float = 0.0


class Window(NamedTuple):
    """A detection's box in cells, from its rule's position."""

    rows: float = 0.0
    cols: float = 0.0
    y: float = 0.0
    x: float = 0.0


class Padding(NamedTuple):
    """Filters may stick out of a level by one cell more than this, so -1 keeps them inside."""

    rows: int = 0
    cols: int = 0


class Suppression(NamedTuple):
    """A box goes if a better one of its class passes any of these limits. None passes 1."""

    overlap: float = 1.0
    """Intersection over union."""
    covered: float = 0.5
    """The share of the worse box inside the better one."""
    covering: float = 1.0
    """The share of the better box inside the worse one."""
    enclosing: bool = False
    """Whether the rectangle around both stands in for their union, as in dlib."""


class Voting(NamedTuple):
    """A survivor's box becomes the mean of its class's candidates that overlap it.

    Each is weighted by the logistic of its score. This needs `regresses_first`.
    """

    overlap: float = 0.0
    """The least intersection over union; 0 for no voting."""
    floor: float = 0.0
    """Only higher scores vote, whatever the threshold, so a box does not depend on that."""


class Calibration(NamedTuple):
    """A probability is the logistic of `slope * score + offset`. A slope of 0 gives none."""

    slope: float = 0.0
    offset: float = 0.0


class OperatingPoint(NamedTuple):
    """One way to estimate a star model's scores on nested atoms, and what that is worth."""

    part_atoms: int
    """How many of the first are used."""
    root_atoms: int
    stride_y: int = 1
    """Between the responses of a part: 1 or 2."""
    stride_x: int = 1
    reach: int = 4
    """The longest move in an estimate."""
    span: float = 3.0
    """The dearest one, in standard deviations of the part's responses."""
    radius: int = 1
    """The screen tries the moves this near to the estimate's."""
    allowance: float = 0.0
    """By which the screen may fall short of the score."""
    gain: float = 1.0
    """Apart from its biases, a score seldom exceeds gain * estimate + its component's offset."""
    offsets: tuple[float, ...] = ()
    offset_relief: float = 0.0
    """Taken off the offsets: all of it at thresholds up to `weak`, and none from `strong`."""
    allowance_relief: float = 0.0
    weak: float = 0.0
    strong: float = 0.0
    thresholds: tuple[float, ...] = (1e9,) * len(DENSITIES)
    """At which each cell has `DENSITIES` candidates. Below the first, the point is not used."""


class Rescoring(NamedTuple):
    """How a class is searched where its banks only propose. The margin is fitted under the rest."""

    margin: float = 0.0
    """By which a proposal may fall short of the score."""
    reach: int = 6
    """The longest move in a proposal."""
    span: float = 0.45
    """The dearest move in a proposal, as a share of the responses' range."""
    error_deviations: float = 4.0
    """By which a response may exceed the best one that the scan saw."""
    rounding_allowance: float = 0.01
    """This and the rest belong to the 8-bit screen, `screen.cpp`."""
    distance_allowance: float = 0.15
    usual_margin: float = 1.6
    promising: float = 0.4
    near_allowance: float = 0.1
    suspicious: float = 0.25
    least_shortfall: float = 0.1
    points: tuple[OperatingPoint, ...] = ()
    """If its banks have nested atoms, roughest first. They use only `error_deviations` above."""


@dataclass
class Edge:
    target: int
    """The number of a filter or a symbol in the grammar."""
    to_filter: bool = True
    anchor: Anchor = field(default_factory=Anchor)
    costs: Costs = field(default_factory=Costs)
    reach: int = 0
    """The longest move: 0 is rigid."""
    bias: Array = field(default_factory=lambda: np.zeros(3))
    """In the grammar's first octave, its second, and later ones."""
    regression_x: Array = field(default_factory=lambda: np.zeros(4))
    """Weights of the filter's offset from the box's centre on x1 y1 x2 y2, all in box sides."""
    regression_y: Array = field(default_factory=lambda: np.zeros(4))


@dataclass
class Rule:
    edges: list[Edge]
    bias: Array
    """In the grammar's first octave, its second, and later ones."""
    window: Window = field(default_factory=Window)
    """This and the rest describe the detections of a start rule."""
    angle: float = 0.0
    """In degrees, anticlockwise."""
    regression: Array = field(default_factory=lambda: np.zeros(4))
    """Constant shifts of x1 y1 x2 y2, in box sides."""
    regressor: int = -1
    """The first of four filters whose responses at the rule's position add to those shifts."""


@dataclass
class Grammar:
    name: str
    filters: list[Filter]
    symbols: list[list[Rule]]
    """Children before parents; the start symbol is last."""
    threshold: float
    """The default, which balances precision and recall."""
    recall_threshold: float
    """Finds most objects, among many false alarms."""
    low_threshold: float
    """For average precision."""
    pyramid: PyramidSpec = field(default_factory=PyramidSpec)
    padding: Padding = field(default_factory=Padding)
    first_octave: int = 0
    """The first that gives detections: 0 or 1."""
    min_size: float = 0.0
    """Bounds on the square root of a window's area, in pixels."""
    max_size: float = ANY_SIZE
    regresses: bool = False
    clips: bool = True
    """Whether boxes are cut to the image."""
    suppression: Suppression = field(default_factory=Suppression)
    calibration: Calibration = field(default_factory=Calibration)
    rescoring: Rescoring = field(default_factory=Rescoring)
    rivals: tuple[str, ...] = ()
    """The classes that cannot share an object with this one. It is enough that one of two names
    the other, and a detector forgets the names of classes that it lacks."""
    rival_overlap: float = 0.5
    """Its detections suppress a rival's less probable ones above this intersection over union."""
    regresses_first: bool = False
    """Whether every candidate's box is regressed, from its unclipped window, before suppression and
    the bounds on sizes apply. Otherwise only the survivors' are, and only if it `regresses`."""
    voting: Voting = field(default_factory=Voting)

    @property
    def components(self) -> list[Rule]:
        """The start symbol's rules."""
        return self.symbols[-1]
