"""The linear classifier on top of part descriptors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .. import _core
from .._typing import Array
from ..learn.coding import chunks
from ..runtime import thread_map

_MAX_STEPS = 30
_IMITATION_C = 5.0
_PRIOR_PICTURES = 3  # that vote for an unchanged spread


@dataclass(frozen=True, eq=False)
class LinearHead:
    """Standardises a descriptor, scales it to unit length, and scores it for each class."""

    mean: Array
    scale: Array
    coef: Array
    intercept: Array

    def normalise(self, descriptors: Array) -> Array:
        """Overwrites `descriptors`."""
        _core.normalise_descriptors(descriptors, self.mean, self.scale)
        return descriptors

    def scores(self, descriptors: Array) -> Array:
        """For training, on many descriptors at once. Leaves them normalised."""
        return self.normalise(descriptors) @ self.coef.T + self.intercept


class Statistics(NamedTuple):
    """Of each value of some descriptors, where it is not missing."""

    mean: Array
    spread: Array


def statistics(descriptors: Array) -> Statistics:
    mean = np.zeros(descriptors.shape[1], np.float32)
    spread = np.zeros_like(mean)
    for columns in chunks(len(mean), 1024):
        block = np.ma.masked_invalid(descriptors[:, columns])
        mean[columns] = block.mean(axis=0).filled(0)
        spread[columns] = block.std(axis=0).filled(0)
    return Statistics(mean, spread)


def fit_one_vs_rest(descriptors: Array, labels: Array, n_classes: int, c: float) -> LinearHead:
    """One-against-rest SVMs with the squared hinge loss. Overwrites `descriptors`.

    The loss is least squares on the pictures inside the margin, so solving that and revising the
    set converges in a few steps. Unlike liblinear this needs no copy of the descriptors.
    """
    mean, spread = statistics(descriptors)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-5)
    _core.normalise_descriptors(descriptors, mean, scale)
    ridge = _Ridge(descriptors, c)
    signs = np.where(labels[:, None] == np.arange(n_classes), 1.0, -1.0)
    everything = np.ones(len(labels), bool)
    # The first step is the slowest, and has the same matrix for every class.
    first_solutions, first_scores = ridge.solve(everything, signs)

    def one_against_rest(label: int) -> Array:
        solution, scores, inside = first_solutions[:, label], first_scores[:, label], everything
        for _ in range(_MAX_STEPS):
            previous, inside = inside, signs[:, label] * scores < 1
            if (inside == previous).all() or not inside.any():
                break
            solution, scores = ridge.solve(inside, signs[:, label])
        return solution

    solutions = np.column_stack(list(thread_map(one_against_rest, range(n_classes))))
    return LinearHead(mean, scale, *ridge.weights(solutions))


def restandardise(head: LinearHead, old: Statistics, new: Statistics, count: int) -> LinearHead:
    """`head` for another bank, from both banks' statistics on the same `count` pictures.

    Only their difference is used, so the pictures need not mix the classes as in training.
    """
    before, after = (count * (s.spread * head.scale) ** 2 + _PRIOR_PICTURES for s in (old, new))
    return replace(
        head, mean=head.mean + new.mean - old.mean, scale=head.scale * np.sqrt(before / after)
    )


def imitate(head: LinearHead, descriptors: Array, scores: Array) -> LinearHead:
    """The head nearest to `head` that gives `scores` to `descriptors`, which it overwrites."""
    missing = scores - head.scores(descriptors)
    ridge = _Ridge(descriptors, _IMITATION_C)
    coef, intercept = ridge.weights(ridge.solve(np.ones(len(scores), bool), missing)[0])
    return replace(head, coef=head.coef + coef, intercept=head.intercept + intercept)


def held_out_imitation(head: LinearHead, descriptors: Array, scores: Array) -> Array:
    """Each picture's scores by `imitate` on all the others. Overwrites `descriptors`."""
    missing = scores - head.scores(descriptors)
    kernel = (descriptors @ descriptors.T).astype(float) + 1
    inverse = np.linalg.inv(kernel + np.eye(len(kernel)) / (2 * _IMITATION_C))
    return scores - inverse @ missing / inverse.diagonal()[:, None]


class _Ridge:
    """Ridge regression with an intercept on some of the rows, solved on the smaller side."""

    def __init__(self, x: Array, c: float) -> None:
        self.x, self.penalty = x, 1 / (2 * c)
        self.kernel = x @ x.T + 1 if len(x) <= x.shape[1] else None

    def solve(self, rows: Array, targets: Array) -> tuple[Array, Array]:
        """A solution for `weights`, and its predictions for every row."""
        if self.kernel is not None:
            solution = np.zeros(targets.shape)
            solution[rows] = self._divide(self.kernel[np.ix_(rows, rows)], targets[rows])
            return solution, self.kernel @ solution.astype(np.float32)
        x = np.column_stack([self.x[rows], np.ones(rows.sum(), np.float32)])
        solution = self._divide(x.T @ x, x.T @ targets[rows].astype(np.float32))
        return solution, self.x @ solution[:-1].astype(np.float32) + solution[-1]

    def weights(self, solutions: Array) -> tuple[Array, Array]:
        columns = solutions.astype(np.float32)
        if self.kernel is not None:
            return columns.T @ self.x, columns.sum(axis=0)
        return columns[:-1].T.copy(), columns[-1].copy()

    def _divide(self, matrix: Array, right: Array) -> Array:
        wide = matrix.astype(np.float64)
        wide[np.diag_indices_from(wide)] += self.penalty
        return linalg.lu_solve(linalg.lu_factor(wide.T, overwrite_a=True), right)
