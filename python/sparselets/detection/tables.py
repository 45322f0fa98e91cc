"""Grammars to and from a detector's saved arrays (docs/formats.md).

Each field of a grammar, a rule or an edge is an array named after it, such as "edges.anchor.x",
with a row for each item. Symbols and filters are numbered through the whole detector.
"""

from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass, replace
from functools import cache
from itertools import accumulate
from typing import Any, get_type_hints

import numpy as np

from .._typing import Arrays
from ..banks import Bank
from ..features import PyramidSpec
from ..features.kinds import kinds_from_arrays, kinds_to_arrays
from ..storage import decode_text, encode_text, under_prefix, with_prefix
from .atoms import NestedAtoms
from .filters import DetectorBank, Filter, Role, Slot, gather
from .grammar import Edge, Grammar, Rule
from .rivals import rival_numbers
from .search import OperatingPoint

_TABLES = ("classes.", "rules.", "edges.", "filters.", "points.", "rivals.")
# Fields that are tables of their own. A class has the features of its banks.
_NESTED = ("filters", "symbols", "edges", "points", "rivals", "features")


def to_tables(grammars: Sequence[Grammar]) -> tuple[Arrays, list[DetectorBank]]:
    if not grammars or not all(g.filters and g.symbols and all(g.symbols) for g in grammars):
        raise ValueError("a detector needs a class, a class filters, and a symbol rules")
    rules: list[Rule] = []
    edges: list[Edge] = []
    rule_symbols, edge_rules = [], []
    for grammar, symbols, filters in zip(grammars, *_firsts(grammars), strict=False):
        for number, symbol in enumerate(grammar.symbols, symbols):
            for rule in symbol:
                edge_rules += [len(rules)] * len(rule.edges)
                rule_symbols.append(number)
                rules.append(_renumbered(rule, symbols, filters))
                edges += rules[-1].edges
    if not edges:
        raise ValueError("the model's rules have no children")

    every = [(item, g.pyramid.features) for g in grammars for item in g.filters]
    slots = gather(*zip(*every, strict=True))
    banks = sorted(dict.fromkeys(slot.bank for slot in slots), key=lambda bank: bank.role)
    rivals = rival_numbers(grammars)
    integers = {
        "classes.symbol_count": [len(g.symbols) for g in grammars],
        "classes.filter_count": [len(g.filters) for g in grammars],
        "rivals.class": [own for own, others in enumerate(rivals) for _ in others],
        "rivals.rival": [other for others in rivals for other in others],
        "rules.symbol": rule_symbols,
        "edges.rule": edge_rules,
        "filters.bank": [banks.index(slot.bank) for slot in slots],
        "filters.index": [slot.row for slot in slots],
        "filters.rows": [len(item.weights) for item, _ in every],
        "filters.cols": [len(item.weights[0]) for item, _ in every],
    }
    tables = {name: np.array(values, np.int32) for name, values in integers.items()}
    tables |= _columns("classes", Grammar, grammars) | _point_columns(grammars)
    return tables | _columns("rules", Rule, rules) | _columns("edges", Edge, edges), banks


def to_grammars(tables: Arrays, banks: Sequence[DetectorBank]) -> list[Grammar]:
    """From tables that the core has checked."""
    slots = (tables[f"filters.{name}"].tolist() for name in ("bank", "index", "rows", "cols"))
    filters = [
        Filter.in_slot(Slot(banks[bank], index), rows, cols)
        for bank, index, rows, cols in zip(*slots, strict=True)
    ]
    rules = [Rule(edges=[], **fields) for fields in _rows("rules", Rule, tables)]
    for number, fields in zip(tables["edges.rule"], _rows("edges", Edge, tables), strict=True):
        rules[number].edges.append(Edge(**fields))
    symbols: list[list[Rule]] = [[] for _ in range(tables["classes.symbol_count"].sum())]
    for number, rule in zip(tables["rules.symbol"], rules, strict=True):
        symbols[number].append(rule)

    grammars, pyramids = [], to_pyramids(tables, banks)
    first_symbol = first_filter = 0
    for i, fields in enumerate(_rows("classes", Grammar, tables)):
        last_symbol = first_symbol + int(tables["classes.symbol_count"][i])
        last_filter = first_filter + int(tables["classes.filter_count"][i])
        own = [
            [_renumbered(rule, -first_symbol, -first_filter) for rule in symbol]
            for symbol in symbols[first_symbol:last_symbol]
        ]
        fields["pyramid"] = pyramids[i]
        grammars.append(Grammar(filters=filters[first_filter:last_filter], symbols=own, **fields))
        first_symbol, first_filter = last_symbol, last_filter
    for number, rival in zip(tables["rivals.class"], tables["rivals.rival"], strict=True):
        grammars[number].rivals += (grammars[rival].name,)
    if "points.class" in tables:
        _add_points(grammars, tables)
    return grammars


def to_pyramids(tables: Arrays, banks: Sequence[DetectorBank]) -> list[PyramidSpec]:
    """Each class's, with the features of the bank of its last filter."""
    owners = tables["filters.bank"][tables["classes.filter_count"].cumsum() - 1]
    rows = zip(owners, _rows("classes.pyramid", PyramidSpec, tables), strict=True)
    return [PyramidSpec(banks[owner].features, **fields) for owner, fields in rows]


def to_arrays(tables: Arrays, banks: Sequence[DetectorBank]) -> Arrays:
    kinds = list(dict.fromkeys(bank.features for bank in banks))
    arrays = tables | {
        "banks.role": np.array([bank.role for bank in banks], np.int32),
        "banks.features": np.array([kinds.index(bank.features) for bank in banks], np.int32),
    }
    for i, bank in enumerate(banks):
        for name, part in {
            "bank": bank.bank,
            "nested": bank.atoms,
            "original": bank.original,
        }.items():
            arrays |= {} if part is None else with_prefix(f"{name}{i}.", part.to_arrays())
        if bank.errors is not None:
            arrays[f"error{i}"] = bank.errors
    return arrays | kinds_to_arrays(kinds)


def from_arrays(arrays: Arrays) -> tuple[Arrays, list[DetectorBank]]:
    roles, kinds = arrays["banks.role"], arrays["banks.features"]
    if roles.ndim != 1 or roles.shape != kinds.shape:
        raise ValueError("the model's array 'banks.role' has the wrong type or shape")
    known = dict(enumerate(kinds_from_arrays(arrays)))
    banks = []
    for i, (role, kind) in enumerate(zip(roles.tolist(), kinds.tolist(), strict=True)):
        if kind not in known:
            raise ValueError(f"the model lists no features with the number {kind}")
        bank = Bank.from_arrays(under_prefix(f"bank{i}.", arrays))
        group = DetectorBank(Role(role), known[kind], bank, errors=arrays.get(f"error{i}"))
        if nested := under_prefix(f"nested{i}.", arrays):
            group = replace(group, atoms=NestedAtoms.from_arrays(nested))
        if original := under_prefix(f"original{i}.", arrays):
            group = replace(group, original=Bank.from_arrays(original))
        banks.append(group)
    tables = {
        name: np.require(array, requirements=["C", "A"])
        for name, array in arrays.items()
        if name.startswith(_TABLES)
    }
    return tables, banks


def _point_columns(grammars: Sequence[Grammar]) -> Arrays:
    """A class whose components have changed in number loses its points, and runs exactly."""
    width = max(len(g.components) for g in grammars)
    owners, points = [], []
    for number, grammar in enumerate(grammars):
        for point in grammar.search.points:
            if len(point.offsets) == len(grammar.components):
                owners.append(number)
                points.append(point._replace(offsets=(*point.offsets, *[0.0] * width)[:width]))
    if not points:
        return {}
    return {"points.class": np.array(owners, np.int32)} | _columns("points", OperatingPoint, points)


def _add_points(grammars: Sequence[Grammar], tables: Arrays) -> None:
    rows = _rows("points", OperatingPoint, tables)
    for number, fields in zip(tables["points.class"], rows, strict=True):
        grammar = grammars[number]
        fields["offsets"] = tuple(fields["offsets"][: len(grammar.components)].tolist())
        fields["thresholds"] = tuple(fields["thresholds"].tolist())
        points = (*grammar.search.points, OperatingPoint(**fields))
        grammar.search = grammar.search._replace(points=points)


def _firsts(grammars: Sequence[Grammar]) -> tuple[Iterator[int], Iterator[int]]:
    """The number of each grammar's first symbol, and of its first filter."""
    return (
        accumulate((len(g.symbols) for g in grammars), initial=0),
        accumulate((len(g.filters) for g in grammars), initial=0),
    )


def _renumbered(rule: Rule, symbols: int, filters: int) -> Rule:
    edges = [
        replace(e, target=e.target + (filters if e.to_filter else symbols)) for e in rule.edges
    ]
    regressor = rule.regressor + filters if rule.regressor >= 0 else -1
    return replace(rule, edges=edges, regressor=regressor)


@cache
def _fields(kind: type) -> dict[str, Any]:
    return {name: hint for name, hint in get_type_hints(kind).items() if name not in _NESTED}


def _is_record(kind: Any) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_fields")


def _columns(name: str, kind: Any, values: Sequence[Any]) -> Arrays:
    if _is_record(kind):
        if wrong := [value for value in values if not isinstance(value, kind)]:
            raise TypeError(f"{name} takes {kind.__name__}, got {type(wrong[0]).__name__}")
        columns: Arrays = {}
        for field, hint in _fields(kind).items():
            columns |= _columns(f"{name}.{field}", hint, [getattr(v, field) for v in values])
        return columns
    if kind is str:
        return {name: encode_text(values)}
    whole = isinstance(kind, type) and issubclass(kind, int)
    return {name: np.array(values, np.int32 if whole else np.float64)}


def _rows(name: str, kind: type, tables: Arrays) -> list[dict[str, Any]]:
    """Each row's fields."""
    columns = {
        field: _values(f"{name}.{field}", hint, tables) for field, hint in _fields(kind).items()
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _values(name: str, kind: Any, tables: Arrays) -> Sequence[Any]:
    if _is_record(kind):
        return [kind(**fields) for fields in _rows(name, kind, tables)]
    column = tables[name]
    if kind is str:
        return decode_text(column)
    return list(column.copy()) if column.ndim > 1 else [kind(value) for value in column.tolist()]
