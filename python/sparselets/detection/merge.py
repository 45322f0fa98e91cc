"""Joins detectors into one, whose classes share banks wherever they can."""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from .._typing import Array
from ..banks import Bank, FilterBank, SparseletBank
from ..storage import encode_text
from .detector import TABLES, Detector, Stage


def base_class(name: str) -> str:
    """The name that a model had before `merge` told it apart from a namesake."""
    return re.sub(r"#\d+$", "", name)


def pad_filters(filters: Sequence[Array]) -> Array:
    """Stack (n, h, w, C) arrays, extending the smaller ones with zeros below and to the right."""
    rows, cols = np.max([f.shape[1:3] for f in filters], axis=0)
    return np.concatenate(
        [
            np.pad(f, [(0, 0), (0, rows - f.shape[1]), (0, cols - f.shape[2]), (0, 0)])
            for f in filters
        ]
    )


def merge(detectors: Sequence[Detector]) -> Detector:
    if len(detectors) == 1:
        return detectors[0]
    groups: dict[Hashable, list[Stage]] = {}
    pieces = []
    symbols = rules = filters = 0
    for detector in detectors:
        places = []
        for i, stage in enumerate(detector.stages):
            key = "roots" if i == 0 else _sharing_key(stage)
            group = groups.setdefault(key, [])
            places.append((list(groups).index(key), sum(len(s.bank) for s in group)))
            group.append(stage)
        tables = {name: table.copy() for name, table in detector.tables.items()}
        bank, offset = np.array(places)[tables["filters"][:, 0]].T
        tables["filters"][:, 0] = bank
        tables["filters"][:, 1] += offset
        tables["models"][:, 0] += symbols
        tables["rules"][:, 0] += symbols
        tables["edges"][:, 0] += rules
        tables["edges"][:, 2] += np.where(tables["edges"][:, 1], filters, symbols)
        symbols = int(tables["rules"][-1, 0]) + 1
        rules += len(tables["rules"])
        filters += len(tables["filters"])
        pieces.append(tables)
    joined = {name: np.concatenate([tables[name] for tables in pieces]) for name in TABLES}
    joined["classes"] = encode_text(_told_apart([c for d in detectors for c in d.classes]))
    return Detector(joined, [_join_stages(group) for group in groups.values()])


def _told_apart(names: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        unique, number = name, 1
        while unique in taken:
            number += 1
            unique = f"{base_class(name)}#{number}"
        taken[unique] = None
    return list(taken)


def _sharing_key(stage: Stage) -> Hashable:
    atoms = stage.bank.dictionary.tobytes() if isinstance(stage.bank, SparseletBank) else None
    return stage.bank.shape[1:], atoms, stage.original is None


def _join_stages(stages: list[Stage]) -> Stage:
    bank = _join_banks([stage.bank for stage in stages])
    originals = [stage.original for stage in stages if stage.original is not None]
    if len(originals) < len(stages):
        return Stage(bank)
    errors = [stage.error for stage in stages if stage.error is not None]
    return Stage(bank, _join_banks(originals), np.concatenate(errors))


def _join_banks(banks: list[Bank]) -> Bank:
    bias = np.concatenate([bank.bias for bank in banks])
    sparse = [bank for bank in banks if isinstance(bank, SparseletBank)]
    if len(sparse) < len(banks) or len({bank.dictionary.tobytes() for bank in sparse}) > 1:
        return FilterBank(pad_filters([bank.weights for bank in banks]), bias)
    from scipy.sparse import vstack

    return SparseletBank(sparse[0].dictionary, vstack([b.activations for b in sparse]), bias)
