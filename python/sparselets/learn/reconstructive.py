"""Song et al. 2012: rebuild the filters' weights."""

from ..banks import SparseletBank
from .coding import learn_dictionary, omp
from .problem import Problem


def learn(problem: Problem, n_atoms: int, nonzeros: int) -> SparseletBank:
    if problem.atoms is not None:
        return problem.result(problem.atoms, omp(problem.filters, problem.atoms, nonzeros))
    return problem.result(*learn_dictionary(problem.filters, n_atoms, nonzeros, problem.rng()))
