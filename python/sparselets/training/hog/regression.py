"""Box regression: ridge from a root's features and its parts' places to the object's box."""

from dataclasses import replace

import numpy as np

from ..._typing import Array
from .examples import Placed
from .mixture import Component, Mixture, Regression

_RIDGES = (3.0, 10.0, 30.0, 100.0, 300.0)
_OFFSET_GAIN = 10.0  # offsets are few and small, so they are held back less than features
_MOST_EXAMPLES = 800
_PRIOR_OBJECTS = 3  # that say that the window is right as it is


class Regressor:
    """One component's. Its ridge is chosen across the folds, and may be infinite."""

    def __init__(self, component: Component, placed: Placed, colour: bool) -> None:
        count = len(placed.folds)
        rows = np.unique(np.linspace(0, count - 1, min(count, _MOST_EXAMPLES)).astype(int))
        self.placed = Placed(*(column[rows] for column in placed))
        self.cells = component.root_size
        used = component.prior(colour).used[: self.cells].astype(np.float32)
        offsets = self.placed.offsets.reshape(len(rows), 2 * placed.offsets.shape[1])
        self.inputs = np.hstack(
            [self.placed.vectors[:, : self.cells] * used, _OFFSET_GAIN * offsets]
        )
        self.gram = self.inputs @ self.inputs.T
        self.ridge = min((np.inf, *_RIDGES), key=self._held_out_error)

    def fit(self, without: int | None) -> Regression:
        dual, constant = self._solve(self.placed.folds != without, self.ridge)
        weights = self.inputs.T @ dual
        offsets = _OFFSET_GAIN * weights[self.cells :].reshape(-1, 2, 4)
        return Regression(weights[: self.cells], offsets, constant)

    def _held_out_error(self, ridge: float) -> float:
        error = 0.0
        for fold in np.unique(self.placed.folds):
            held = self.placed.folds == fold
            dual, constant = self._solve(~held, ridge)
            misses = self.gram[held] @ dual + constant - self.placed.shifts[held]
            error += self.placed.weights[held] @ np.abs(misses).sum(axis=1)
        return error

    def _solve(self, rows: Array, ridge: float) -> tuple[Array, Array]:
        """A coefficient for every example, and the constant."""
        weights, shifts = self.placed.weights[rows], self.placed.shifts[rows]
        mean = weights @ shifts / (weights.sum() + _PRIOR_OBJECTS)
        dual = np.zeros((len(rows), 4))
        if np.isinf(ridge) or not rows.any():
            return dual, mean
        share = weights / weights.sum()
        gram = self.gram[np.ix_(rows, rows)]
        to_mean = gram @ share
        centred = gram - to_mean - to_mean[:, None] + share @ to_mean
        solved = np.linalg.solve(centred + np.diag(ridge / weights), shifts - share @ shifts)
        dual[rows] = solved - np.outer(share, solved.sum(axis=0))
        return dual, mean - to_mean @ dual[rows]


def with_regression(
    mixture: Mixture, regressors: list[Regressor], without: int | None = None
) -> Mixture:
    pairs = zip(mixture.components, regressors, strict=True)
    return replace(
        mixture, components=tuple(replace(c, regression=r.fit(without)) for c, r in pairs)
    )
