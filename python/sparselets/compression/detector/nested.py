"""Gives a detector nested atoms and operating points, so that its work follows the threshold."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...detection.atoms import NestedAtoms, NestedBank
from ...detection.detector import Detector
from ...detection.filters import DetectorBank, Role
from ...detection.grammar import Grammar
from ...detection.search import OperatingPoint, Proposer, Search
from ...features import AnyFeatures, flipped
from ...learn.algebra import product
from ...learn.nested import GROUP, learn_nested
from ...learn.samples import Moments
from ..sizing import Request
from .patches import class_importance, rows_in

PatchMoments = Callable[[DetectorBank, tuple[int, ...]], Moments]

_BLOCK = 6  # cells; roots are cut into blocks of this side
_LARGEST_PART = 16
_MOST_ATOMS = 256
_CHANNELS = (12, 16, 20, 32)
_CHANNEL_LOSS = 0.04  # of the responses' variance
_IMPORTANCE = -0.5


class _Target(NamedTuple):
    """An operating point, by the shares of the responses' variance that it leaves out."""

    parts: float
    roots: float
    stride_y: int
    stride_x: int
    radius: int


_TARGETS = (
    _Target(0.32, 0.2, stride_y=2, stride_x=2, radius=2),
    _Target(0.18, 0.1, stride_y=2, stride_x=2, radius=2),
    _Target(0.09, 0.06, stride_y=2, stride_x=2, radius=2),
    _Target(0.13, 0.06, stride_y=2, stride_x=1, radius=1),
    _Target(0.09, 0.04, stride_y=2, stride_x=1, radius=1),
    _Target(0.06, 0.028, stride_y=2, stride_x=1, radius=1),
    _Target(0.09, 0.028, stride_y=1, stride_x=1, radius=1),
    _Target(0.055, 0.02, stride_y=1, stride_x=1, radius=1),
    _Target(0.025, 0.008, stride_y=1, stride_x=1, radius=1),
)


def can_nest(grammar: Grammar) -> bool:
    """Estimates take star models, on features that fit in bytes."""
    star = all(edge.to_filter for rule in grammar.components for edge in rule.edges)
    return star and grammar.pyramid.features.native.fits_bytes


def with_atoms_of(compressed: Detector, refitted: Detector) -> Detector:
    """For a detector that differs from the compressed one only a little, in its weights."""
    sources = {group.role: group for group in compressed.banks if group.atoms}
    changed = {
        group: replace(group, atoms=source.atoms, errors=source.errors)
        for group in refitted.banks
        if (source := sources.get(group.role))
    }
    pairs = zip(refitted.with_banks(changed).grammars, compressed.grammars, strict=True)
    return Detector([replace(grammar, search=other.search) for grammar, other in pairs])


class NestedCompressor:
    """`moments(bank, shape)` describes the patches of that shape which a bank's filters meet."""

    def __init__(self, original: Detector, moments: PatchMoments, request: Request) -> None:
        self.original, self.moments, self.request = original, moments, request
        self.grammars = original.grammars
        self.banks = [
            group
            for group in original.banks
            if any(can_nest(g) and rows_in(g, group) for g in self.grammars)
            and group.role != Role.REGRESSOR
            and max(_atom_shape(group)[:2]) <= _LARGEST_PART
        ]
        self.has_parts = any(group.role == Role.PART for group in self.banks)
        self.ranks = {role: np.ones(len(_TARGETS), int) for role in Role}

    def unfitted(self) -> list[Grammar]:
        """The classes with atoms, and with operating points that are ready for a survey."""
        sized = max(self.banks, key=lambda b: (b.role, np.prod(b.bank.shape)), default=None)
        changed = {group: self._with_atoms(group, group is sized) for group in self.banks}
        grammars = self.original.with_banks(changed).grammars
        for grammar in grammars:
            offsets = (0.0,) * len(grammar.components)
            points = tuple(point._replace(offsets=offsets) for point in self._points())
            grammar.search = Search(Proposer.NESTED_ESTIMATES, points=points)
        return grammars

    def _points(self) -> list[OperatingPoint]:
        ranks = zip(self.ranks[Role.PART].tolist(), self.ranks[Role.ROOT].tolist(), strict=True)
        points = (
            OperatingPoint(parts, roots, target.stride_y, target.stride_x, radius=target.radius)
            if self.has_parts
            else OperatingPoint(parts, roots)
            for target, (parts, roots) in zip(_TARGETS, ranks, strict=True)
        )
        return list(dict.fromkeys(points))

    def _with_atoms(self, group: DetectorBank, sized: bool) -> DetectorBank:
        """Also raises the ranks of its role to what its filters need."""
        given = self._given_atoms(group)
        shape = given.dictionary.shape[1:] if given else _atom_shape(group)
        moments = self.moments(group, shape)
        blocks, owners = _blocks(group, shape, _twins(self.grammars, group))
        mirror = _mirror(blocks, group.features)
        if mirror is None:
            blocks, owners = _blocks(group, shape, {})
        else:
            moments = moments.with_reordered(mirror)
        flat = blocks.reshape(len(blocks), -1)
        variances = np.bincount(owners, moments.variances(flat), len(group.bank))
        weighted = (
            flat * class_importance(self.grammars, group, variances, _IMPORTANCE)[owners, None]
        )

        atoms = given or _learn(weighted.reshape(blocks.shape), moments, mirror)
        shares = [target.parts if group.role == Role.PART else target.roots for target in _TARGETS]
        ranks = _ranks(atoms, weighted, shares)
        if not given:
            asked = self.request.n_atoms if sized else None
            atoms = _resized(atoms, asked or min(ranks.max(), len(atoms), _MOST_ATOMS))
        self.ranks[group.role] = np.maximum(self.ranks[group.role], ranks.clip(max=len(atoms)))

        missed = flat - product(_activations(atoms, flat), atoms.dictionary.reshape(len(atoms), -1))
        errors = np.sqrt(np.bincount(owners, moments.variances(missed), len(group.bank)))
        return replace(group, atoms=atoms, errors=errors.astype(np.float32))

    def _given_atoms(self, group: DetectorBank) -> NestedAtoms | None:
        """Roots take them only where there are no parts, and are cut into blocks of their size."""
        banks = (bank for bank in self.request.dictionaries if isinstance(bank, NestedBank))
        if self.has_parts:
            banks = (
                b for b in banks if group.role == Role.PART and b.shape[1:] == group.bank.shape[1:]
            )
        return next((bank.nested for bank in banks), None)


def _atom_shape(group: DetectorBank) -> tuple[int, int, int]:
    _, rows, cols, channels = group.bank.shape
    if group.role == Role.PART:
        return rows, cols, channels
    return min(rows, _BLOCK), min(cols, _BLOCK), channels


def _twins(grammars: Sequence[Grammar], group: DetectorBank) -> dict[int, int]:
    """The rows of every second component's filters that mirror the last one's, with those rows."""
    pairs = [
        (grammar.filters[a.target], grammar.filters[b.target])
        for grammar in filter(can_nest, grammars)
        for own, other in zip(grammar.components[::2], grammar.components[1::2], strict=False)
        for a, b in zip(own.edges, other.edges, strict=False)
    ]
    return {
        b.slot.row: a.slot.row
        for a, b in pairs
        if a.slot and b.slot and a.slot.bank is b.slot.bank is group
        if np.array_equal(flipped(a.weights, group.features), b.weights)
    }


def _blocks(
    group: DetectorBank, shape: Sequence[int], twins: dict[int, int]
) -> tuple[Array, Array]:
    """Filters cut into blocks as the core cuts them, without the blank ones, and whose each is."""
    weights = group.bank.weights
    rows, cols, channels = shape
    extra = ((0, 0), (0, -weights.shape[1] % rows), (0, -weights.shape[2] % cols), (0, 0))
    padded = np.pad(weights, extra)
    padded[list(twins)] = flipped(padded[list(twins.values())], group.features)
    grid = padded.reshape(len(padded), padded.shape[1] // rows, rows, -1, cols, channels)
    blocks = grid.swapaxes(2, 3).reshape(len(padded), -1, *shape)
    used = np.count_nonzero(blocks, axis=(2, 3, 4)) > 0
    used[:, 0] |= ~used.any(axis=1)
    return blocks[used], np.nonzero(used)[0]


def _mirror(filters: Array, features: AnyFeatures) -> Array | None:
    """The order of a filter's numbers in its mirror image, if each filter's is among them."""
    order = flipped(np.arange(filters[0].size).reshape(filters.shape[1:]), features).ravel()
    flat = filters.reshape(len(filters), -1)
    known = {row.tobytes() for row in flat}
    return order if all(row[order].tobytes() in known for row in flat) else None


def _learn(blocks: Array, moments: Moments, mirror: Array | None) -> NestedAtoms:
    """All the atoms that there are, on as few channels as carry the responses."""
    flat = blocks.reshape(len(blocks), -1)
    total = moments.variances(flat).sum()
    for channels in _CHANNELS:
        atoms = NestedAtoms(**learn_nested(blocks, moments, channels, mirror))
        if np.square(_activations(atoms, flat)).sum() >= (1 - _CHANNEL_LOSS) * total:
            break
    return atoms


def _activations(atoms: NestedAtoms, filters: Array) -> Array:
    return product(filters, atoms.covariances.reshape(len(atoms), filters.shape[1]).T)


def _ranks(atoms: NestedAtoms, filters: Array, shares: Sequence[float]) -> Array:
    """How many atoms leave out no more than each share of what they all account for."""
    energies = np.square(_activations(atoms, filters)).sum(axis=0)
    kept = np.searchsorted(energies.cumsum(), np.subtract(1, shares) * energies.sum())
    return (kept // GROUP + 1) * GROUP


def _resized(atoms: NestedAtoms, count: int) -> NestedAtoms:
    """The first atoms, with blank ones after them if there are too few."""
    count = max(count, 1)
    extra = ((0, max(count - len(atoms), 0)), (0, 0), (0, 0), (0, 0))
    own, covariances = (np.pad(array[:count], extra) for array in (atoms.atoms, atoms.covariances))
    signs = np.pad(atoms.signs[:count], extra[0], constant_values=1)
    return replace(atoms, atoms=own, covariances=covariances, signs=signs)
