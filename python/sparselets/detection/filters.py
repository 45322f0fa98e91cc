"""A detector's filters, and the banks that hold them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import _core
from .._typing import Array
from ..banks import Bank, FilterBank, SparseletBank
from ..features import AnyFeatures
from .atoms import NestedAtoms

MAX_SIDE = 256


class Role(IntEnum):
    ROOT = 0
    PART = 1
    REGRESSOR = 2
    """Refines a detection's box, and is never scanned."""


@dataclass(frozen=True, eq=False)
class DetectorBank:
    """Filters of one role that are scanned together. Detectors share it, prepared once."""

    role: Role
    features: AnyFeatures
    bank: Bank
    original: Bank | None = None
    """If `bank` only proposes, the filters to rescore with."""
    errors: Array | None = None
    """Standard deviation of each filter's error against the original, or with all `atoms`."""
    atoms: NestedAtoms | None = None
    """If `bank` is exact, these may estimate its responses."""

    @cached_property
    def native(self) -> _core.DetectorBank:
        if self.errors is not None and (self.errors.ndim != 1 or self.errors.dtype != np.float32):
            raise ValueError("the filters' errors have the wrong type or shape")
        return _core.DetectorBank(
            self.role,
            self.features.native,
            self.bank._native,
            None if self.original is None else self.original._native,
            None if self.atoms is None else self.atoms.to_arrays(),
            [] if self.errors is None else self.errors.tolist(),
        )

    @cached_property
    def exact(self) -> FilterBank:
        """The filters that give the scores."""
        return (self.bank if self.original is None else self.original).to_dense()

    @property
    def sparselets(self) -> SparseletBank | None:
        return self.bank if isinstance(self.bank, SparseletBank) else None

    @cached_property
    def scanned(self) -> Bank:
        """The filters that are run over a whole image, if they can be written as one bank."""
        if self.atoms and self.atoms.atoms.shape[1:3] == self.bank.shape[1:3]:
            return self.atoms.sparselets(self.bank)
        return self.bank


class Slot(NamedTuple):
    bank: DetectorBank
    row: int


@dataclass(frozen=True, eq=False)
class Filter:
    weights: Array
    """(rows, cols, channels)"""
    role: Role
    bias: float = 0.0
    slot: Slot | None = field(default=None, init=False, repr=False)
    """Where a detector holds it. A filter that is made or replaced has none, and runs exactly."""

    @classmethod
    def in_slot(cls, slot: Slot, rows: int, cols: int) -> "Filter":
        exact = slot.bank.exact
        item = cls(
            exact.weights[slot.row, :rows, :cols], slot.bank.role, float(exact.bias[slot.row])
        )
        object.__setattr__(item, "slot", slot)
        return item


def gather(filters: Sequence[Filter], features: Sequence[AnyFeatures]) -> list[Slot]:
    """Puts filters into as few banks as can hold them. A bank that fits as it is, is kept."""
    groups: dict[Hashable, list[int]] = {}
    keys: dict[DetectorBank, Hashable] = {}
    for i, (item, kind) in enumerate(zip(filters, features, strict=True)):
        shape = np.shape(item.weights)
        if (
            len(shape) != 3
            or shape[2] != kind.channels
            or not 0 < min(shape[:2]) <= max(shape[:2]) <= MAX_SIDE
        ):
            raise ValueError(
                f"a filter has shape {shape}; expected up to {MAX_SIDE, MAX_SIDE, kind.channels}"
            )
        source = item.slot and item.slot.bank
        if source and source not in keys:
            keys[source] = _approximation(source)
        # Parts of one size share a bank; roots are padded to one size.
        size = shape if item.role == Role.PART else None
        groups.setdefault((item.role, kind, size, source and keys[source]), []).append(i)

    slots: dict[int, Slot] = {}
    for members in groups.values():
        placed = _in_one_bank([filters[i] for i in members], features[members[0]])
        slots.update(zip(members, placed, strict=True))
    return [slots[i] for i in range(len(filters))]


def stack_padded(filters: Sequence[Array]) -> Array:
    """Stacks (h, w, C) arrays, extending the smaller ones with zeros below and to the right."""
    stack = np.zeros((len(filters), *np.max([np.shape(f) for f in filters], axis=0)), np.float32)
    for target, weights in zip(stack, filters, strict=True):
        target[: len(weights), : len(weights[0])] = weights
    return stack


def _approximation(source: DetectorBank) -> Hashable:
    """Equal for banks that can become one; None for exact ones."""
    if source.atoms:
        return source.atoms.key
    if source.sparselets is None:
        return None if source.original is None else source
    return source.bank.shape[1:], source.sparselets.dictionary.tobytes(), source.original is None


def _in_one_bank(filters: Sequence[Filter], features: AnyFeatures) -> list[Slot]:
    slots = [item.slot for item in filters if item.slot]
    first = slots[0].bank if len(slots) == len(filters) else None
    if (
        first
        and first.features == features
        and set(slots) == {Slot(first, i) for i in range(len(first.bank))}
    ):
        return slots
    if first and first.sparselets:
        bank = _sparselets(slots, first.sparselets, features)
    else:
        exact = FilterBank(stack_padded([f.weights for f in filters]), [f.bias for f in filters])
        bank = DetectorBank(filters[0].role, features, exact)
        if first and first.atoms and first.features == features:
            errors = [s.bank.errors[s.row] for s in slots if s.bank.errors is not None]
            bank = replace(bank, atoms=first.atoms, errors=np.array(errors, np.float32))
    return [Slot(bank, row) for row in range(len(filters))]


def _sparselets(slots: Sequence[Slot], atoms: SparseletBank, features: AnyFeatures) -> DetectorBank:
    """These rows of banks with the same atoms; or their exact filters, if those cost less."""
    from scipy.sparse import vstack

    sources = list(dict.fromkeys(slot.bank for slot in slots))
    starts = dict(zip(sources, np.cumsum([0] + [len(s.bank) for s in sources]), strict=False))
    rows = [starts[slot.bank] + slot.row for slot in slots]

    def picked(arrays: Sequence[Array]) -> Array:
        return np.concatenate(arrays)[rows]

    sparse = [s.sparselets for s in sources if s.sparselets]
    activations = vstack([bank.activations for bank in sparse], format="csr")[rows]
    exact = FilterBank(
        *(picked([getattr(s.exact, n) for s in sources]) for n in ("weights", "bias"))
    )
    role, shape = sources[0].role, atoms.shape[1:]
    cost = _core.sparselet_cost(
        len(rows), shape, atoms.n_atoms, activations.nnz / len(rows), _core.Precision.INT16
    )
    if len(rows) < sum(map(len, sparse)) and _core.exact_cost(len(rows), shape) <= cost:
        return DetectorBank(role, features, exact)
    bank = SparseletBank(atoms.dictionary, activations, picked([b.bias for b in sparse]))
    if sources[0].original is None:
        return DetectorBank(role, features, bank)
    errors = picked([s.errors for s in sources if s.errors is not None])
    return DetectorBank(role, features, bank, exact, errors)
