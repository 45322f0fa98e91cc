"""Chao et al. 2015: reconstructive atoms, with activations that rebuild scores on real patches."""

import numpy as np

from ..banks import SparseletBank
from . import reconstructive
from .algebra import product
from .coding import omp
from .problem import Problem


def learn(problem: Problem, n_atoms: int, nonzeros: int) -> SparseletBank:
    moments = problem.moments
    atoms = reconstructive.learn(problem, n_atoms, nonzeros).dictionary.reshape(n_atoms, -1)
    # Eq. 6 depends on the patches F only through FᵀF = C + μμᵀ, of which this is a factor.
    factor = np.column_stack([moments.power(0.5, ridge=0), moments.mean])
    return problem.result(
        atoms, omp(product(problem.filters, factor), product(atoms, factor), nonzeros)
    )
