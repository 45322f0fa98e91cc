"""Chooses the dictionary size and the sparsity that the user left open."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._core import Precision, activation_cost, exact_cost, sparselet_cost
from .._typing import Array
from ..banks import Bank, SparseletBank
from ..learn.problem import Problem
from ..learn.samples import Samples

T = TypeVar("T")

MAX_IMAGES = 300
WORTHWHILE = 0.85
"""Compression must cost less than this share of the exact model."""

_STEPS = (
    1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 160, 192, 256, 320, 384, 512, 768, 1024,
)  # fmt: skip


class CompressionWarning(UserWarning):
    """The result is not what the settings promise: no faster, or past the tolerance."""


def warn(message: str) -> None:
    warnings.warn(message, CompressionWarning, stacklevel=4)


class Size(NamedTuple):
    n_atoms: int
    nonzeros: int


@dataclass(frozen=True)
class Request:
    """The arguments of `compress`."""

    method: str
    n_atoms: int | None
    sparsity: float | None
    tolerance: float
    seed: int
    dictionaries: Sequence[SparseletBank] = ()
    options: dict[str, Any] = field(default_factory=dict)
    precision: Precision = Precision.FLOAT32
    """In which the sparselets will be scanned: 16 bits in a detector or a classifier."""
    rescore: bool = True
    """Whether the original filters are kept, to give exact scores to what sparselets propose."""
    tolerance_given: bool = False
    """Whether the user set `tolerance`, rather than leaving the default."""

    @property
    def automatic(self) -> bool:
        """Whether leaving the model as it is would still obey."""
        return self.n_atoms is None and self.sparsity is None and not self.dictionaries

    def atoms_for(self, bank: Bank) -> Array | None:
        fitting = [d.dictionary for d in self.dictionaries if d.shape[1:] == bank.shape[1:]]
        return fitting[0].reshape(len(fitting[0]), -1) if fitting else None

    def problem(self, bank: Bank, samples: Samples, **more: Any) -> Problem:
        return Problem(
            bank.to_dense(), samples, self.seed, self.atoms_for(bank), options=self.options, **more
        )

    def learn(self, problem: Problem, size: Size) -> SparseletBank:
        module = import_module(f"..learn.{self.method.replace('-', '_')}", __package__)
        return module.learn(problem, *size)

    def scan_share(self, bank: SparseletBank) -> float:
        """The work of correlating with it, as a share of an exact bank's."""
        count, shape, nonzeros = len(bank), bank.shape[1:], (1 - bank.sparsity) * bank.n_atoms
        work = sparselet_cost(count, shape, bank.n_atoms, nonzeros, self.precision)
        return work / exact_cost(count, shape)

    def size_families(self, bank: Bank) -> list[list[Size]]:
        """Families of sizes that obey the request, each from the cheapest to the closest."""
        count, shape = len(bank), bank.shape[1:]
        atoms = self.atoms_for(bank)
        if atoms is not None and self.n_atoms not in (None, len(atoms)):
            raise ValueError(
                f"n_atoms is {self.n_atoms}, but the dictionary has {len(atoms)} atoms"
            )
        if self.dictionaries and atoms is None:
            given = self.dictionaries[0].shape[1:]
            raise ValueError(f"filters of shape {shape} cannot use atoms of shape {given}")
        fixed = self.n_atoms if atoms is None else len(atoms)
        if atoms is None and fixed and fixed > count:
            raise ValueError(f"{fixed} atoms are more than the {count} filters; lower n_atoms")
        if self.sparsity is not None:
            share = 1 - self.sparsity
            counts = [fixed] if fixed else [k for k in (*_STEPS, count) if k <= count]
            # Rounding down keeps at least the sparsity that was asked for.
            sizes = sorted(
                {Size(k, int(share * k + 1e-6)) for k in counts if share * k + 1e-6 >= 1}
            )
            if not sizes:
                raise ValueError(
                    f"sparsity {self.sparsity:g} leaves none of {counts[-1]} atoms to a "
                    f"filter; use at most {1 - 1 / counts[-1]:.3g}"
                )
            return [sizes]
        if fixed:
            return [[Size(fixed, n) for n in _STEPS if n < fixed] + [Size(fixed, fixed)]]
        limit = WORTHWHILE * exact_cost(count, shape)
        steps = [k for k in _STEPS if k < count]
        families = (
            [Size(k, _balanced_nonzeros(count, shape, k, self.precision)) for k in steps],
            [Size(k, k) for k in steps],
        )
        return [
            [s for s in family if sparselet_cost(count, shape, *s, self.precision) < limit]
            for family in families
        ]


def split(items: Sequence[T], seed: int, held_out: int = 60) -> tuple[list[T], list[T]]:
    """Some items to learn from and others to judge by. One or two must serve for both."""
    order = np.random.default_rng(seed).permutation(len(items))[:MAX_IMAGES]
    chosen = [items[i] for i in order]
    count = min(held_out, len(chosen) // 3)
    return chosen[count:], chosen[:count] or chosen


def cheapest_within(
    request: Request,
    problem: Problem,
    loss: Callable[[SparseletBank], float],
    viable: Callable[[Size], bool] | None = None,
) -> tuple[SparseletBank, float] | None:
    """The cheapest bank whose loss is within the tolerance, and that loss.

    If there is none, an automatic request gives None and any other gives its closest size.
    Only sizes that are `viable` are tried.
    """
    count, shape = len(problem.bank), problem.bank.shape[1:]
    best: tuple[SparseletBank, float] | None = None
    fallback, best_cost = None, np.inf
    for family in request.size_families(problem.bank):
        sizes = [
            size
            for size in family
            if sparselet_cost(count, shape, *size, request.precision) < best_cost
            and (viable is None or viable(size))
        ]
        while sizes:
            middle = len(sizes) // 2
            bank = request.learn(problem, sizes[middle])
            lost = loss(bank)
            if lost <= request.tolerance:
                best, best_cost = (
                    (bank, lost),
                    sparselet_cost(count, shape, *sizes[middle], request.precision),
                )
                sizes = sizes[:middle]
            else:
                fallback, sizes = (bank, lost), sizes[middle + 1 :]
    return best or (None if request.automatic else fallback)


def _balanced_nonzeros(count: int, shape: Sequence[int], n_atoms: int, precision: Precision) -> int:
    """Midway between a product that costs as much as the atoms and a sixth of the atoms."""
    even = exact_cost(n_atoms, shape) / (count * activation_cost(precision))
    return min(max(round(math.sqrt(even * n_atoms / 6)), 1), n_atoms)
