"""A model as readers of foreign formats describe it, and its flattening into a Detector."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .._typing import Array
from ..banks import FilterBank
from ..storage import encode_text
from .detector import Detector, Stage
from .merge import pad_filters

HOG_CHANNELS = 32
UNBOUNDED = -1
RELEASE5_REACH = 4


@dataclass
class Edge:
    """A child of a rule: a filter or a symbol, at an anchor."""

    target: int
    to_filter: bool
    anchor: Sequence[int] = (0, 0, 0)
    """x, y and octaves down."""
    costs: Sequence[float] = (0, 0, 0, 0)
    """Of dx², dx, dy² and dy."""
    reach: int = 0
    """The longest displacement: 0 is rigid."""
    bias: Array = field(default_factory=lambda: np.zeros(3))
    regression: Array = field(default_factory=lambda: np.zeros((2, 4)))


@dataclass
class Rule:
    edges: list[Edge]
    bias: Array
    """In the model's first octave, its second, and later ones."""
    window: Sequence[int] = (0, 0)
    shift: Sequence[int] = (0, 0)
    regression: Array = field(default_factory=lambda: np.zeros(4))


@dataclass
class Grammar:
    name: str
    filters: list[Array]
    symbols: list[list[Rule]]
    """Children before parents; the start symbol is last."""
    cell_size: int
    levels_per_octave: int
    padding: Sequence[int]
    threshold: float
    low_threshold: float
    extra_octave: bool = False
    first_octave: int = 0
    """The first that gives detections."""
    regresses: bool = False

    def to_detector(self) -> Detector:
        rules = [(s, rule) for s, symbol in enumerate(self.symbols) for rule in symbol]
        edges = [(r, edge) for r, (_, rule) in enumerate(rules) for edge in rule.edges]
        if not edges:
            raise ValueError("the model has no filters")
        filters, stages = self._banks([rule for _, rule in rules])
        model = (
            len(self.symbols) - 1,
            self.cell_size,
            self.levels_per_octave,
            *self.padding,
            self.extra_octave,
            self.first_octave,
            self.regresses,
        )
        integers = {
            "models": [model],
            "filters": filters,
            "rules": [(s, *rule.window, *rule.shift) for s, rule in rules],
            "edges": [(r, e.to_filter, e.target, *e.anchor, e.reach) for r, e in edges],
        }
        reals = {
            "thresholds": [self.threshold],
            "low_thresholds": [self.low_threshold],
            "margins": [0],
            "rule_bias": [rule.bias for _, rule in rules],
            "rule_regression": [rule.regression for _, rule in rules],
            "edge_costs": [edge.costs for _, edge in edges],
            "edge_bias": [edge.bias for _, edge in edges],
            "edge_regression": [edge.regression for _, edge in edges],
        }
        tables = {name: np.array(rows, np.int32) for name, rows in integers.items()}
        tables |= {name: np.array(rows, np.float64) for name, rows in reals.items()}
        return Detector(tables | {"classes": encode_text([self.name])}, stages)

    def _banks(self, rules: list[Rule]) -> tuple[list[tuple[int, ...]], list[Stage]]:
        """A root leads a rule, at the rule's own resolution. Parts are banked by size."""
        leading = [rule.edges[0] for rule in rules if rule.edges]
        roots = {e.target for e in leading if e.to_filter and e.anchor[2] == 0} or {0}
        groups: dict[tuple[int, ...], list[Array]] = {(): []}
        table = []
        for i, weights in enumerate(self.filters):
            if weights.ndim != 3 or weights.shape[2] != HOG_CHANNELS or max(weights.shape) > 256:
                raise ValueError(
                    f"a filter has shape {weights.shape}; expected up to (256, 256, {HOG_CHANNELS})"
                )
            key = () if i in roots else weights.shape
            group = groups.setdefault(key, [])
            table.append((list(groups).index(key), len(group), *weights.shape[:2]))
            group.append(weights[None])
        return table, [Stage(FilterBank(pad_filters(group))) for group in groups.values()]
