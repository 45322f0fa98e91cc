"""One class of a detector, as data that can be read, edited and built.

A symbol scores the best of its rules. A rule adds a bias to its edges, each of which places a
filter or an earlier symbol near an anchor. A star model is one symbol with a rule per component.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._typing import Array
from ..features import PyramidSpec
from .filters import Filter
from .search import Search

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


class SizePenalty(NamedTuple):
    """Windows smaller than `below` pixels lose `rate` of their score for each octave."""

    below: float = 0.0
    rate: float = 0.0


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
    search: Search = field(default_factory=Search)
    """No part of the model: how its detections are looked for. It travels with the class."""
    rivals: tuple[str, ...] = ()
    """The classes that cannot share an object with this one. It is enough that one of two names
    the other, and a detector forgets the names of classes that it lacks."""
    rival_overlap: float = 0.5
    """Its detections above `threshold` suppress a rival's less probable ones that overlap them by
    more than this intersection over union."""
    regresses_first: bool = False
    """Whether every candidate's box is regressed, from its unclipped window, before suppression and
    the bounds on sizes apply. Otherwise only the survivors' are, and only if it `regresses`."""
    voting: Voting = field(default_factory=Voting)
    size_penalty: SizePenalty = field(default_factory=SizePenalty)

    @property
    def components(self) -> list[Rule]:
        """The start symbol's rules."""
        return self.symbols[-1]
