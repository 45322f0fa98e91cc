"""The linear classifier on top of part descriptors."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._typing import Array
from ..learn.coding import chunks
from ..runtime import thread_map

_MAX_STEPS = 30


@dataclass(frozen=True, eq=False)
class LinearHead:
    """Standardises a descriptor, scales it to unit length, and scores it for each class."""

    mean: Array
    scale: Array
    coef: Array
    intercept: Array

    def normalise(self, descriptors: Array) -> Array:
        return _normalise(descriptors, self.mean, self.scale)

    def scores(self, descriptors: Array) -> Array:
        # Row by row, so that a picture's scores do not depend on its batch.
        rows = [np.einsum("cd,d->c", self.coef, row) for row in self.normalise(descriptors)]
        return np.array(rows) + self.intercept


def _normalise(descriptors: Array, mean: Array, scale: Array) -> Array:
    values = np.nan_to_num((descriptors - mean) * scale, copy=False)
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-12)


def fit_svm(descriptors: Array, labels: Array, n_classes: int, c: float) -> LinearHead:
    """One-against-rest SVMs with the squared hinge loss. Overwrites `descriptors`.

    The loss is least squares on the pictures inside the margin, so solving that and revising the
    set converges in a few steps. Unlike liblinear this needs no copy of the descriptors.
    """
    mean, scale = _standardise(descriptors)
    ridge = _Ridge(descriptors, c)

    def one_against_rest(label: int) -> Array:
        signs = np.where(labels == label, 1.0, -1.0)
        inside = np.ones(len(signs), bool)
        for _ in range(_MAX_STEPS):
            solution, scores = ridge.solve(inside, signs)
            previous, inside = inside, signs * scores < 1
            if (inside == previous).all() or not inside.any():
                break
        return solution

    solutions = np.column_stack(list(thread_map(one_against_rest, range(n_classes))))
    return LinearHead(mean, scale, *ridge.weights(solutions))


def imitate(head: LinearHead, descriptors: Array, scores: Array, c: float) -> LinearHead:
    """The head nearest to `head` that gives `scores` to new `descriptors`, which it overwrites."""
    mean, scale = _standardise(descriptors)
    ridge = _Ridge(descriptors, c)
    missing = scores - descriptors @ head.coef.T - head.intercept
    coef, intercept = ridge.weights(ridge.solve(np.ones(len(scores), bool), missing)[0])
    return LinearHead(mean, scale, head.coef + coef, head.intercept + intercept)


def _standardise(descriptors: Array) -> tuple[Array, Array]:
    mean = np.zeros(descriptors.shape[1], np.float32)
    scale = np.zeros_like(mean)
    for columns in chunks(len(mean), 1024):
        block = np.ma.masked_invalid(descriptors[:, columns])
        mean[columns] = block.mean(axis=0).filled(0)
        spread = block.std(axis=0).filled(0)
        scale[columns] = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-5)
    for rows in chunks(len(descriptors), 64):
        descriptors[rows] = _normalise(descriptors[rows], mean, scale)
    return mean, scale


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
