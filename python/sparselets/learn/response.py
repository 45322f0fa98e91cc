"""Atoms and activations that both minimise the error of the responses."""

import numpy as np
from scipy.sparse import diags_array

from ..banks import SparseletBank
from .coding import learn_dictionary, omp
from .problem import Problem

RIDGE = 0.003


def learn(problem: Problem, n_atoms: int, nonzeros: int) -> SparseletBank:
    # After this map, the distance between two filters is the spread of their responses' difference.
    forward = problem.moments.power(0.5, RIDGE)
    signals = problem.filters @ forward
    if problem.atoms is None:
        weights = np.ones(len(signals)) if problem.importance is None else problem.importance
        mapped, activations = learn_dictionary(
            weights[:, None] * signals, n_atoms, nonzeros, problem.rng()
        )
        activations = diags_array(1 / weights) @ activations
        atoms = mapped @ problem.moments.power(-0.5, RIDGE)
    else:
        atoms = problem.atoms
        activations = omp(signals, atoms @ forward, nonzeros)
    return problem.result(atoms, activations, problem.mean_shift(atoms, activations))
