"""Atoms and activations that both minimise the error of the responses."""

import numpy as np
from scipy.sparse import diags_array

from .._typing import Array
from ..banks import SparseletBank
from .algebra import principal_axes, product
from .coding import learn_dictionary, omp
from .problem import Problem

RIDGE = 0.003


def learn(problem: Problem, n_atoms: int, nonzeros: int) -> SparseletBank:
    if problem.atoms is not None:
        atoms = problem.atoms
        activations = omp(_whiten(problem, problem.filters), _whiten(problem, atoms), nonzeros)
        return problem.result(atoms, activations, problem.mean_shift(atoms, activations))
    if nonzeros == n_atoms:
        axes, components = principal_components(problem)
        missing = max(n_atoms - len(axes), 0)
        mapped = np.pad(axes[:n_atoms], ((0, missing), (0, 0)))
        activations = np.pad(components[:, :n_atoms], ((0, 0), (0, missing)))
    else:
        weights = _importance(problem)
        signals = weights[:, None] * _whiten(problem, problem.filters)
        mapped, activations = learn_dictionary(signals, n_atoms, nonzeros, problem.rng())
        activations = diags_array(1 / weights) @ activations
    atoms = product(mapped, problem.moments.power(-0.5, RIDGE))
    return problem.result(atoms, activations, problem.mean_shift(atoms, activations))


def principal_components(problem: Problem) -> tuple[Array, Array]:
    """The best dense atoms of every count at once, whitened, and the filters along them."""
    weights = _importance(problem)
    key = weights.tobytes()
    if key not in problem.components:
        signals = _whiten(problem, problem.filters)
        axes = principal_axes(weights[:, None] * signals)
        problem.components[key] = axes, product(signals, axes.T)
    return problem.components[key]


def _importance(problem: Problem) -> Array:
    return np.ones(len(problem.bank)) if problem.importance is None else problem.importance


def _whiten(problem: Problem, filters: Array) -> Array:
    """After this, the distance between two filters is the spread of their responses' difference."""
    return product(filters, problem.moments.power(0.5, RIDGE))
