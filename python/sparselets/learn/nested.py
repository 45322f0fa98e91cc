"""Nested atoms: the principal components of filters' responses, on fewer channels."""

from typing import NamedTuple

import numpy as np

from .._typing import Array
from .algebra import eigh, principal_axes, product
from .samples import Moments

_RIDGE = 0.003


class Factors(NamedTuple):
    """The arrays of a detector's `NestedAtoms`."""

    mean: Array
    projection: Array
    atoms: Array
    covariances: Array


def learn_nested(filters: Array, moments: Moments, channels: int) -> Factors:
    """For (N, rows, cols, C) filters, each scaled by its importance, and their patches' moments."""
    count, rows, cols, depth = filters.shape
    size = len(moments.mean)
    ridge = max(_RIDGE, 0.2 * size / moments.count) * moments.covariance.diagonal().mean()
    covariance = moments.covariance + ridge * np.eye(size)
    projection = _channels(filters, covariance, channels)

    def projected(matrix: Array) -> Array:
        return (matrix.reshape(len(matrix), -1, depth) @ projection.T).reshape(len(matrix), -1)

    # Whitened, the projected patch is a basis in which distance is the error of a response.
    with_patch = projected(covariance)
    values, vectors = eigh(projected(with_patch.T))
    whitening = vectors / np.sqrt(values)
    whitened = product(with_patch, whitening)
    axes = principal_axes(product(filters.reshape(count, -1), whitened))
    factors = Factors(
        moments.mean.reshape(-1, depth).mean(axis=0),
        projection,
        (axes @ whitening.T).reshape(-1, rows, cols, channels),
        (axes @ whitened.T).reshape(-1, rows, cols, depth),
    )
    return Factors(*(np.ascontiguousarray(array, np.float32) for array in factors))


def _channels(filters: Array, covariance: Array, count: int) -> Array:
    """The mixes of a cell's channels that carry most of the responses, each of variance 1."""
    depth = filters.shape[-1]
    cells = len(covariance) // depth
    within = np.einsum("iaib->ab", covariance.reshape(cells, depth, cells, depth)) / cells
    values, vectors = eigh(within)
    colouring, whitening = vectors * np.sqrt(values), vectors / np.sqrt(values)
    weights = filters.reshape(-1, depth) @ colouring
    shares = product(filters.reshape(len(filters), -1), covariance).reshape(-1, depth) @ whitening
    carried = weights.T @ shares
    return (whitening @ eigh(carried + carried.T)[1][:, ::-1][:, :count]).T
