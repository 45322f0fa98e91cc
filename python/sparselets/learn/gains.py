"""Classification losses fix neither the scale nor the offset of a response; this restores both."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from .._typing import Array
from ..banks import SparseletBank
from .algebra import product
from .problem import Problem


def fit_gains(problem: Problem, atoms: Array, activations: csr_array) -> SparseletBank:
    """The bank with a gain and a bias per filter, fitted to the original's responses."""
    projected = product(atoms, problem.moments.covariance)
    dense = activations.toarray()
    agreement = (dense * product(problem.filters, projected.T)).sum(axis=1)
    variance = (dense * (dense @ (projected @ atoms.T))).sum(axis=1)
    gains = np.divide(agreement, variance, out=np.zeros_like(variance), where=variance > 0)
    scaled = diags_array(gains) @ activations
    return problem.result(atoms, scaled, problem.mean_shift(atoms, scaled))
