"""Moves a head's parameters against their gradients: Muon for the hidden layers, else Adam."""

import numpy as np

from ..._typing import Array

_MOMENTUM, _MEMORY = 0.95, 0.99  # of the gradients and of their squares
_QUINTIC = (3.4445, -4.775, 2.0315)  # Muon's, which lifts small singular values the fastest
_ITERATIONS = 5
_STEP = 0.2  # the root mean square of a step, as Adam's usually is


class Optimiser:
    """It changes the parameters in place. The last two are those of the last layer."""

    def __init__(self, parameters: list[Array]) -> None:
        self._parameters, self._steps = parameters, 0
        self._means, self._squares = ([np.zeros_like(own) for own in parameters] for _ in range(2))

    def step(self, gradients: list[Array], rate: float, decay: float) -> None:
        self._steps += 1
        correction = (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        states = zip(self._parameters, gradients, self._means, self._squares, strict=True)
        for own, gradient, mean, square in states:
            mean += (1 - _MOMENTUM) * (gradient - mean)
            if own.ndim > 1:
                own *= 1 - rate * decay
            if own.ndim > 1 and own is not self._parameters[-2]:
                own -= rate * orthogonalised(mean)
            else:
                square += (1 - _MEMORY) * (gradient * gradient - square)
                own -= rate * correction * mean / (np.sqrt(square) + 1e-8)


def orthogonalised(weights: Array) -> Array:
    """With all singular values about equal, by Newton-Schulz iteration.

    A few directions, which tell objects from background, make up most of a gradient. Evening them
    out lets those that tell the classes apart be learnt as fast.
    """
    x = weights.reshape(-1, weights.shape[-1])
    x = x / (np.linalg.norm(x) + 1e-12)
    # Each iteration multiplies by a polynomial of the small Gram matrix, so it can work on that.
    gram, identity = x.T @ x, np.eye(x.shape[1], dtype=x.dtype)
    product = identity * (_STEP * max(x.shape) ** 0.5)
    for _ in range(_ITERATIONS):
        factor = _QUINTIC[0] * identity + _QUINTIC[1] * gram + _QUINTIC[2] * gram @ gram
        gram, product = factor @ gram @ factor, product @ factor
    return (x @ product).reshape(weights.shape)
