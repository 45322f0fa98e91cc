"""What every method is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .._typing import Array
from ..banks import Bank, SparseletBank
from .algebra import product
from .samples import Moments, Samples, measure, top_patches


@dataclass
class Problem:
    """A bank to compress and the data for it. Passes over the data are made once, when needed."""

    bank: Bank
    samples: Samples
    seed: int = 0
    atoms: Array | None = None
    """A dictionary to keep as it is, one atom to a row."""
    retrain: Callable[[SparseletBank], SparseletBank] | None = None
    """Trains an approximation's activations for the task that the bank serves."""
    importance: Array | None = None
    """How much an error in each filter's response matters."""
    options: dict[str, Any] = field(default_factory=dict)
    basis: Array | None = None
    """Orthonormal rows that span the filters. Filters, atoms and moments are then along these."""
    measured: Moments | None = None
    """The moments, once they are known."""
    components: dict[bytes, tuple[Array, Array]] = field(default_factory=dict)
    """Principal components that were found already, by importance."""
    _mined: dict[int, tuple[Array, Array]] = field(default_factory=dict)

    @property
    def filters(self) -> Array:
        return self.coordinates(self.bank)

    def coordinates(self, bank: Bank) -> Array:
        """A bank's filters as rows, along the basis if there is one."""
        rows = bank.weights.reshape(len(bank), -1)
        return rows if self.basis is None else product(rows, self.basis.T)

    @property
    def moments(self) -> Moments:
        if self.measured is None:
            self.measured = measure(self.samples, self.bank.shape[1:], self.seed, basis=self.basis)
        return self.measured

    @cached_property
    def variances(self) -> Array:
        """Of each filter's responses to random patches."""
        return self.moments.variances(self.filters)

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def detections(self, n: int) -> tuple[Array, Array]:
        """Up to `n` high-confidence patches for each filter, and each patch's filter."""
        if n not in self._mined:
            self._mined[n] = top_patches(self.bank, self.samples, n)
        return self._mined[n]

    def result(self, atoms: Array, activations: Any, shift: Array | float = 0) -> SparseletBank:
        """The bank of these atoms, whose bias is the original's plus `shift`."""
        if self.atoms is None:
            from scipy.sparse import csr_array

            lengths = np.linalg.norm(atoms, axis=1)
            lengths[lengths == 0] = 1
            atoms, activations = atoms / lengths[:, None], csr_array(activations) * lengths
        else:
            atoms = self.atoms
        if self.basis is not None:
            atoms = product(atoms, self.basis)
        shape = (len(atoms), *self.bank.shape[1:])
        return SparseletBank(atoms.reshape(shape), activations, self.bank.bias + shift)

    def mean_shift(self, atoms: Array, activations: Any) -> Array:
        """The bias that restores each filter's mean response."""
        return self.filters @ self.moments.mean - activations @ (atoms @ self.moments.mean)

    def errors(self, bank: SparseletBank) -> Array:
        """Standard deviation of each filter's error on random patches."""
        return np.sqrt(self.moments.variances(self.filters - self.coordinates(bank)))
