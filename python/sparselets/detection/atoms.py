"""Nested atoms, with which a detector estimates the responses of exact filters."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._typing import Array, Arrays
from ..banks import Bank, SparseletBank


@dataclass(frozen=True, eq=False)
class NestedAtoms:
    """The first k are the best k, for every k. Their responses are uncorrelated, of variance 1."""

    mean: Array
    """(32,): the mean cell."""
    projection: Array
    """(C, 32): from a cell less the mean to C channels, each of variance 1."""
    atoms: Array
    """(K, rows, cols, C)"""
    covariances: Array
    """(K, rows, cols, 32), of their responses with a patch. Times a filter, its activations."""
    signs: Array
    """(K,): -1 for an odd atom, whose response a mirror image negates, and otherwise 1."""

    def __len__(self) -> int:
        return len(self.atoms)

    def to_arrays(self) -> Arrays:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "NestedAtoms":
        return cls(*(np.require(arrays[f.name], requirements=["C", "A"]) for f in fields(cls)))

    @cached_property
    def key(self) -> bytes:
        """Equal for equal atoms."""
        return b"".join(array.tobytes() for array in self.to_arrays().values())

    @property
    def dictionary(self) -> Array:
        """The atoms as filters of whole cells."""
        return self.atoms @ self.projection

    def sparselets(self, bank: Bank) -> "NestedBank":
        """What all the atoms make of filters of their size."""
        dictionary, weights = self.dictionary, bank.weights
        activations = np.tensordot(weights, self.covariances, ([1, 2, 3], [1, 2, 3]))
        missed = weights.sum(axis=(1, 2)) - activations @ dictionary.sum(axis=(1, 2))
        dense = NestedBank(dictionary, activations, bank.bias + missed @ self.mean)
        dense.nested = self
        return dense


class NestedBank(SparseletBank):
    """Sparselets that remember their nested atoms, for further classes to share."""

    nested: NestedAtoms

    @property
    def theoretical_speedup(self) -> float:
        """There is no one figure, since their work varies with the threshold."""
        return 1.0


class Survey(NamedTuple):
    """A row for each of some positions, with a column for each operating point of its class."""

    classes: Array
    components: Array
    scores: Array
    """Exact at detections, and NaN in the background."""
    biases: Array
    estimates: Array
    """Without the biases."""
    screened: Array
    """The same after the screen, at detections."""
    cells: Array
    """By class: how many its levels have."""
