"""Models of voc-release4 and voc-release5, in MATLAB files."""

import os
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from struct import unpack_from
from typing import Any

import numpy as np

from .._typing import Array, PathLike
from ..detection.grammar import UNBOUNDED, Anchor, Costs, Edge, Grammar, Padding, Rule, Window
from ..features import HOG_CHANNELS, Features, PyramidSpec, flipped
from .dpm import RELEASE5_REACH, integers, published_grammar, reals
from .errors import MAX_FOREIGN_BYTES, NotADetectorError, check_size, unread_format

_COMPRESSED = 15
_MAX_NESTING = 48
_MAX_WEIGHTS = 1 << 26

# Roots are pinned by a cost of 1000 a cell, far beyond what a response could repay.
_RIGID_COST = 1000


def read_matlab(path: PathLike) -> Grammar:
    from scipy.io import loadmat

    check_size(os.path.getsize(path))
    check_size(_inflated_size(Path(path).read_bytes()))
    try:
        contents = loadmat(path, mat_dtype=True, variable_names=["model"], appendmat=False)
    except NotImplementedError:
        raise ValueError("a MATLAB v7.3 file; save it again with save(..., '-v7')") from None
    except Exception as error:  # SciPy's reader raises many kinds
        raise ValueError(f"not a MATLAB file, or a damaged one ({error})") from error
    if _has(contents.get("model"), "rootfilters"):
        raise unread_format("a model of voc-release3 or earlier")
    if not _has(contents.get("model"), "rules"):
        raise NotADetectorError("it holds no voc-release4 or voc-release5 'model'")
    return parse_model(contents["model"])


def _inflated_size(content: bytes) -> int:
    """Of a file's compressed variables, counted only up to the limit."""
    order = ">" if content[126:128] == b"MI" else "<"
    at, total = 128, 0
    with suppress(zlib.error):  # loadmat will say that the file is damaged
        while at + 8 < len(content) and total <= MAX_FOREIGN_BYTES:
            kind, size = unpack_from(f"{order}II", content, at)
            if kind == _COMPRESSED:
                packed = content[at + 8 : at + 8 + size]
                total += len(zlib.decompressobj().decompress(packed, MAX_FOREIGN_BYTES + 1))
            at += 8 + size
            if size == 0:
                break
    return total


def parse_model(model: Any) -> Grammar:
    """From the struct that `loadmat` returns."""
    return _Parser(_only(model, "model")).grammar()


def _has(struct: Any, name: str) -> bool:
    return name in (getattr(getattr(struct, "dtype", None), "names", None) or ())


def _field(struct: Any, name: str) -> Array:
    if not _has(struct, name):
        raise ValueError(f"the model lacks the field '{name}'")
    return np.asarray(struct[name])


def _only(array: Any, what: str) -> Any:
    if np.size(array) != 1:
        raise ValueError(f"'{what}' has {np.size(array)} elements, expected 1")
    return np.ravel(array)[0]


def _struct(struct: Any, name: str) -> Any:
    return _only(_field(struct, name), name)


def _numbers(struct: Any, name: str, count: int | None = None) -> Array:
    return reals(_field(struct, name), f"'{name}'", count)


def _integers(struct: Any, name: str, count: int | None = None) -> list[int]:
    return integers(_field(struct, name), f"'{name}'", count)


def _flag(struct: Any, name: str) -> bool:
    return _has(struct, name) and bool(_numbers(struct, name).any())


class _Parser:
    """Follows the rules from the start symbol. Numbers in the file count from 1."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.release5 = _has(model, "blocks")
        self.features = _struct(model, "features") if self.release5 else None
        self.symbols: list[list[Rule]] = []
        self.edges: dict[int, Edge] = {}

    def grammar(self) -> Grammar:
        model = self.model
        start = self.rules(_integers(model, "start", 1)[0], ())
        self.symbols.append(start)
        threshold = _numbers(model, "thresh", 1)[0]
        is_grammar = _has(model, "type") and str(_struct(model, "type")) == "G"
        rows, cols = np.ceil(_numbers(model, "maxsize", 2))
        return published_grammar(
            str(_struct(model, "class")),
            self.filters(),
            self.symbols,
            recall_threshold=threshold,
            evaluation_threshold=-1.4 if is_grammar else -1.1,
            pyramid=PyramidSpec(
                cell_size=_integers(model, "sbin", 1)[0],
                levels_per_octave=_integers(model, "interval", 1)[0],
                extra_octave=_flag(self.features, "extra_octave"),
            ),
            padding=Padding(int(rows), int(cols)),
            first_octave=0 if self.release5 else 1,
            regresses=self.add_regression(start),
        )

    def item(self, name: str, number: int) -> Any:
        items = _field(self.model, name).ravel()
        if not 1 <= number <= len(items):
            raise ValueError(f"the model refers to number {number} of its {len(items)} {name}")
        return items[number - 1]

    def block(self, struct: Any) -> Any:
        """The struct that holds the weights `w` of a filter, an offset or a cost."""
        return (
            self.item("blocks", _integers(struct, "blocklabel", 1)[0]) if self.release5 else struct
        )

    def filters(self) -> list[Array]:
        filters, total = [], 0
        for struct in _field(self.model, "filters").ravel():
            rows, cols = _integers(struct, "size", 2)
            if min(rows, cols) < 1:
                raise ValueError(f"a filter has the size {rows} x {cols}")
            weights = _numbers(self.block(struct), "w", rows * cols * HOG_CHANNELS)
            if (total := total + weights.size) > _MAX_WEIGHTS:
                raise ValueError(f"the filters pass the limit of {_MAX_WEIGHTS:,} weights")
            weights = weights.reshape((rows, cols, HOG_CHANNELS), order="F")
            mirrored = self.release5 and _flag(struct, "flip")
            filters.append(flipped(weights, Features.HOG) if mirrored else weights)
        return filters

    def edge(self, number: int, parents: tuple[int, ...]) -> Edge:
        """An edge to a symbol. One that only lets its child move becomes part of the edge."""
        if number in self.edges:
            return self.edges[number]
        symbol = self.item("symbols", number)
        if str(_struct(symbol, "type")) == "T":
            index = _integers(symbol, "filter", 1)[0]
            self.item("filters", index)
            return Edge(index - 1, to_filter=True)
        rules = self.rules(number, parents)
        child = rules[0].edges[0]
        if len(rules) == len(rules[0].edges) == 1 and not any(child.anchor):
            self.edges[number] = replace(child, bias=child.bias + rules[0].bias)
        else:
            self.symbols.append(rules)
            self.edges[number] = Edge(len(self.symbols) - 1, to_filter=False)
        return self.edges[number]

    def rules(self, number: int, parents: tuple[int, ...]) -> list[Rule]:
        if number in parents:
            raise ValueError(f"the rules form a cycle through symbol {number}")
        if len(parents) > _MAX_NESTING:
            raise ValueError(f"the rules pass the limit of {_MAX_NESTING} on grammar depth")
        structs = np.ravel(self.item("rules", number))
        if not structs.size:
            raise ValueError(f"symbol {number} has no rules")
        return [self.rule(struct, (*parents, number)) for struct in structs]

    def rule(self, struct: Any, parents: tuple[int, ...]) -> Rule:
        children = [self.edge(number, parents) for number in _integers(struct, "rhs")]
        bias = np.repeat(_numbers(self.block(_struct(struct, "offset")), "w", 1), 3)
        if self.release5:
            bias *= _numbers(self.features, "bias", 1)
            bias += _numbers(self.block(_struct(struct, "loc")), "w", 3)
        kind = str(_struct(struct, "type"))
        if kind == "D" and len(children) == 1:
            return Rule([self.deformed(children[0], _struct(struct, "def"))], bias)
        anchors = [Anchor(*integers(a, "an anchor", 3)) for a in _field(struct, "anchor").ravel()]
        if kind != "S" or not children or len(anchors) != len(children):
            raise ValueError(
                f"a rule of symbol {parents[-1]} has the wrong type, children or anchors"
            )
        rule = Rule([replace(c, anchor=a) for c, a in zip(children, anchors, strict=True)], bias)
        if len(parents) == 1:
            rows, cols = _integers(struct, "detwindow", 2)
            up, left = _integers(struct, "shiftwindow", 2) if self.release5 else (0, 0)
            rule.window = Window(rows, cols, -up, -left)
        return rule

    def deformed(self, child: Edge, struct: Any) -> Edge:
        costs = Costs(*_numbers(self.block(struct), "w", 4))
        if self.release5 and _flag(struct, "flip"):
            costs = costs._replace(dx=-costs.dx)
        if min(costs.dx2 - abs(costs.dx), costs.dy2 - abs(costs.dy)) >= _RIGID_COST:
            return child
        if child.reach:
            self.symbols.append([Rule([child], np.zeros(3))])
            child = Edge(len(self.symbols) - 1, to_filter=False)
        reach = RELEASE5_REACH if self.release5 else UNBOUNDED
        return replace(child, costs=costs, reach=reach)

    def add_regression(self, rules: list[Rule]) -> bool:
        if not _has(self.model, "bboxpred") or not _field(self.model, "bboxpred").size:
            return False
        for number, rule in enumerate(rules, 1):
            struct = _only(self.item("bboxpred", number), "bboxpred")
            count = 2 * len(rule.edges) + 1
            weights = np.stack([_numbers(struct, n, count) for n in ("x1", "y1", "x2", "y2")], 1)
            rule.regression = weights[-1]
            for i, edge in enumerate(sorted(rule.edges, key=lambda e: e.target)):
                edge.regression_x, edge.regression_y = weights[2 * i : 2 * i + 2]
        return True
