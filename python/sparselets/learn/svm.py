"""A linear SVM with a smoothed hinge loss, solved by L-BFGS from a warm start."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from .._typing import Array

_SMOOTHING = 0.5  # the loss is quadratic up to this shortfall, and linear beyond
_ITERATIONS = 80


class Block(NamedTuple):
    """Examples of one sign. One with a cost of 0 is left out."""

    features: Array
    sign: int
    costs: Array


class Prior(NamedTuple):
    """For each weight: where the regulariser pulls it, its least value, and whether it is used."""

    centre: Array
    lowest: Array
    used: Array


def fit_svm(
    blocks: Sequence[Block], prior: Prior, weights: Array, bias: float
) -> tuple[Array, float]:
    """The weights and the bias, which is not regularised."""
    # The features' mean is by far the stiffest direction; centring moves it into the bias.
    mean = np.mean(
        [_weighted_sum(b.costs, b.features) / (b.costs.sum() or 1) for b in blocks], axis=0
    )
    # A bounded weight is its bound plus a square, which L-BFGS handles faster than a constraint.
    bounded = np.flatnonzero(np.isfinite(prior.lowest))

    def unfolded(point: Array) -> Array:
        w = point[:-1] * prior.used
        w[bounded] = prior.lowest[bounded] + w[bounded] ** 2
        return w

    def objective(point: Array) -> tuple[float, Array]:
        w = unfolded(point)
        value, gradient = hinge_loss(blocks, w, point[-1] - mean @ w)
        by_weights = gradient[:-1] - gradient[-1] * mean + (w - prior.centre)
        by_weights[bounded] *= 2 * point[bounded]
        value += 0.5 * np.square(w - prior.centre).sum()
        return value, np.append(by_weights * prior.used, gradient[-1])

    start = np.append(weights * prior.used, 0.0)
    start[bounded] = np.sqrt((weights[bounded] - prior.lowest[bounded]).clip(0.01))
    start[-1] = bias + mean @ weights
    limits = {"maxiter": _ITERATIONS, "ftol": 1e-4, "gtol": 1e-6}
    best = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=limits).x
    w = unfolded(best)
    return w, float(best[-1] - mean @ w)


def hinge_loss(blocks: Sequence[Block], weights: Array, bias: float) -> tuple[float, Array]:
    """The summed loss, and its gradient by the weights and then the bias."""
    value, gradient = 0.0, np.zeros(len(weights) + 1)
    for features, sign, costs in blocks:
        scores = (features @ weights.astype(np.float32)).astype(float) + bias
        losses, slope = np.divide(squared_hinge(1 - sign * scores, _SMOOTHING), _SMOOTHING)
        value += costs @ losses
        gradient[:-1] -= sign * _weighted_sum(costs * slope, features)
        gradient[-1] -= sign * (costs @ slope)
    return value, gradient


def squared_hinge(shortfalls: Array, linear_from: float = np.inf) -> tuple[Array, Array]:
    """Half the square of each positive shortfall, continued as a line, and its derivative."""
    slopes = shortfalls.clip(0, linear_from)
    return slopes * (shortfalls - slopes / 2), slopes


def _weighted_sum(factors: Array, rows: Array) -> Array:
    """Most examples lie outside the margin, and are then not read."""
    if np.count_nonzero(factors) > len(factors) // 2:
        return factors.astype(np.float32) @ rows
    return (sparse.csr_array(factors[None].astype(np.float32)) @ rows)[0]
