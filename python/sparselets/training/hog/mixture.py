"""The model in training: components with a weight vector each, which their views share."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from ..._typing import Array
from ...detection.filters import Filter, Role
from ...detection.grammar import Anchor, Costs, Edge, Grammar, Padding, Rule, Window
from ...detection.results import Derivations
from ...features import HOG_CHANNELS, Features, PyramidSpec, flipped
from ...learn.svm import Prior

CELL = 8
COLOUR = slice(27, 31)
PART = (6, 6, HOG_CHANNELS)

FEATURES = Features.COLOUR_HOG
_MOST_PARTS = 8
_REACH = 4
_FAINT = 1e-3
_COST_UNIT = 0.2  # of a move's terms as features, which makes them as loud as HOG's
_USUAL_COST, _LEAST_COST = 0.02, 0.005
_OVERHANG = 0.4  # the share of a window that may lie outside the image


class View(NamedTuple):
    """One of the rules that a component gives."""

    across: bool = False
    down: bool = False
    angle: float = 0.0

    @property
    def signs(self) -> Array:
        """On x and y."""
        return np.array([1 - 2 * self.across, 1 - 2 * self.down])

    def cells(self, cells: Array) -> Array:
        return flipped(cells, FEATURES, self.across, self.down)

    def shifts(self, shifts: Array) -> Array:
        """Of x1 y1 x2 y2, on the last axis."""
        order = np.where(np.tile(self.signs, 2) < 0, [2, 3, 0, 1], [0, 1, 2, 3])
        return shifts[..., order] * np.tile(self.signs, 2)


class Regression(NamedTuple):
    """Weights on the shifts of x1 y1 x2 y2, which are the last axis."""

    cells: Array
    """Of the root's flat features."""
    offsets: Array
    """(filters, 2, 4): of each filter's x and y offset from the box's centre."""
    constant: Array


@dataclass(frozen=True, eq=False)
class Component:
    """Its vector holds the root, the parts, their four costs each, and a bias for small objects."""

    box: tuple[float, float]
    """Rows and columns of cells, centred in the root."""
    root: tuple[int, int, int]
    views: tuple[View, ...]
    anchors: Array = field(default_factory=lambda: np.empty((0, 2), int))
    """Each part's x and y."""
    weights: Array = field(default_factory=lambda: np.empty(0))
    bias: float = 0.0
    regression: Regression | None = None

    @cached_property
    def root_size(self) -> int:
        return int(np.prod(self.root))

    @cached_property
    def cells_size(self) -> int:
        return self.root_size + len(self.anchors) * int(np.prod(PART))

    @cached_property
    def size(self) -> int:
        return self.cells_size + 4 * len(self.anchors) + 1

    def prior(self, colour: bool) -> Prior:
        centre, lowest, used = np.zeros(self.size), np.full(self.size, -np.inf), np.ones(self.size)
        quadratic = slice(self.cells_size, -1, 2)
        centre[quadratic], lowest[quadratic] = _USUAL_COST / _COST_UNIT, _LEAST_COST / _COST_UNIT
        used[: self.cells_size].reshape(-1, HOG_CHANNELS)[:, COLOUR] = colour
        return Prior(centre, lowest, used)

    def with_parts(self) -> "Component":
        """Parts where the root has most energy. They stay at their anchors until trained."""
        root = self.weights[: self.root_size].reshape(self.root)[..., : COLOUR.start]
        energy = ndimage.zoom(np.square(root.clip(0)).sum(axis=2), 2, order=1)
        count = np.clip(round(4 * np.prod(self.box) / np.prod(PART[:2])), 2, _MOST_PARTS)
        anchors = []
        for _ in range(count):
            sums = np.lib.stride_tricks.sliding_window_view(energy, PART[:2]).sum(axis=(2, 3))
            y, x = np.unravel_index(sums.argmax(), sums.shape)
            energy[y : y + PART[0], x : x + PART[1]] *= 0.1
            anchors.append((x, y))
        grown = replace(self, anchors=np.array(anchors), regression=None)
        weights = grown.prior(colour=True).centre
        weights[: self.root_size], weights[-1] = self.weights[: self.root_size], self.weights[-1]
        # Too faint to change a score, but atoms cannot be learned from blank filters.
        cells = self.split(self.weights)[0].repeat(2, axis=0).repeat(2, axis=1)
        for part, (x, y) in zip(grown.split(weights)[1], anchors, strict=True):
            part[:] = _FAINT * cells[y : y + PART[0], x : x + PART[1]]
        return replace(grown, weights=weights)

    @cached_property
    def orders(self) -> dict[View, Array]:
        """For each view, the order that flips the cells of a vector. It is its own inverse."""
        numbers = np.arange(self.cells_size)
        root, parts = self.split(numbers)
        return {v: np.append(v.cells(root), v.cells(parts)) for v in self.views}

    def split(self, vector: Array) -> tuple[Array, Array]:
        """The root's cells and the parts'."""
        parts = vector[self.root_size : self.cells_size].reshape(-1, *PART)
        return vector[: self.root_size].reshape(self.root), parts

    def rule(self, view: View, filters: list[Filter], small_octave: int) -> Rule:
        """Appends the view's filters."""
        root, parts = self.split(self.weights[self.orders[view]])
        costs = self.weights[self.cells_size : -1].reshape(-1, 4) * _COST_UNIT
        costs[:, 1::2] *= view.signs
        room = 2 * np.array(self.root[1::-1]) - PART[1::-1]
        anchors = np.where(view.signs < 0, room - self.anchors, self.anchors)
        edges = [Edge(len(filters))]
        filters.append(Filter(root, Role.ROOT))
        for part, (x, y), cost in zip(parts, anchors, costs, strict=True):
            edges.append(Edge(len(filters), True, Anchor(x, y, 1), Costs(*cost), _REACH))
            filters.append(Filter(part, Role.PART))
        rows, cols = self.box
        window = Window(rows, cols, (self.root[0] - rows) / 2, (self.root[1] - cols) / 2)
        bias = self.bias + self.weights[-1] * (np.arange(3) == small_octave)
        rule = Rule(edges, bias, window, view.angle)
        if self.regression:
            self._add_regression(self.regression, view, rule, filters)
        return rule

    def _add_regression(
        self, regression: Regression, view: View, rule: Rule, filters: list[Filter]
    ) -> None:
        rule.regression = view.shifts(regression.constant)
        for edge, weights in zip(rule.edges, view.shifts(regression.offsets), strict=True):
            edge.regression_x, edge.regression_y = weights * view.signs[:, None]
        if regression.cells.any():
            rule.regressor = len(filters)
            for weights in view.shifts(regression.cells).T:
                filters.append(Filter(view.cells(weights.reshape(self.root)), Role.REGRESSOR))


class Example(NamedTuple):
    """A detection as its component's unflipped view would see it."""

    component: int
    view: View
    vector: Array
    box: Array
    offsets: Array
    """(filters, 2): each filter's x and y from the box's centre, in box sides."""


@dataclass(frozen=True, eq=False)
class Mixture:
    components: tuple[Component, ...]
    zoom: float
    """By which images are enlarged for the smallest objects."""
    colour: bool = True

    @property
    def has_parts(self) -> bool:
        return bool(len(self.components[0].anchors))

    @cached_property
    def views(self) -> list[tuple[int, View]]:
        """The component and the view of each rule."""
        return [(i, view) for i, c in enumerate(self.components) for view in c.views]

    @property
    def padding(self) -> Padding:
        rows, cols, _ = np.max([c.root for c in self.components], axis=0)
        return Padding(int(_OVERHANG * rows), int(_OVERHANG * cols))

    def only(self, component: int) -> "Mixture":
        """That component alone, unflipped."""
        own = self.components[component]
        return replace(self, components=(replace(own, views=own.views[:1]),))

    def grammar(self, name: str, levels_per_octave: int, **fields: Any) -> Grammar:
        # Roots start at cells of half the size, so parts need the extra octave.
        octave = int(self.has_parts)
        filters: list[Filter] = []
        rules = [self.components[i].rule(view, filters, octave) for i, view in self.views]
        fields = {"threshold": 0.0, "recall_threshold": 0.0, "low_threshold": 0.0} | fields
        fields.setdefault("padding", self.padding)
        return Grammar(
            name,
            filters,
            [rules],
            pyramid=PyramidSpec(FEATURES, CELL, levels_per_octave, self.has_parts, self.zoom),
            first_octave=octave,
            regresses=self.components[0].regression is not None,
            **fields,
        )

    def examples(self, found: Derivations) -> Iterator[Example]:
        """Of a search with features, and without regression. Each component may be a class."""
        count = np.arange(len(found) + 1)
        ends = np.searchsorted(found.parts.detection, count)
        first_rules = np.cumsum([0, *(len(c.views) for c in self.components)])
        for i, rule in enumerate(first_rules[found.classes] + found.components):
            number, view = self.views[rule]
            component, parts = self.components[number], slice(ends[i], ends[i + 1])
            moves = np.column_stack([found.parts.dx[parts], found.parts.dy[parts]]) * view.signs
            root, box = found.roots.boxes[i], found.boxes[i]
            vector = np.empty(component.size, np.float32)
            found.features[i].take(
                component.orders[view], out=vector[: component.cells_size], mode="clip"
            )
            vector[component.cells_size : -1] = -_COST_UNIT * np.dstack([moves**2, moves]).ravel()
            vector[-1] = (root[2] - root[0]) / component.root[1] * self.zoom < CELL - 1e-3
            placed = np.vstack([root, found.parts.boxes[parts]]) - box
            offsets = (placed[:, :2] + placed[:, 2:]) / 2 / (box[2:] - box[:2]) * view.signs
            yield Example(number, view, vector, box, offsets)
