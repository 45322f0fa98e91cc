"""Nested atoms: the principal components of filters' responses, on fewer channels."""

import numpy as np

from .._typing import Array, Arrays
from .algebra import eigh, principal_axes, product
from .samples import Moments

GROUP = 4
"""Atoms that cost as much as one."""

_RIDGE = 0.003
_NEGLIGIBLE = 1e-7  # of the variance of the responses


def learn_nested(filters: Array, moments: Moments, channels: int, mirror: Array | None) -> Arrays:
    """The arrays of `NestedAtoms`, for (N, rows, cols, C) filters, each scaled by its importance.

    `mirror` is the order of a patch's numbers in its mirror image, if that changes neither the
    set of filters nor the moments. Atoms are then even or odd, four by four.
    """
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
    flat = filters.reshape(count, -1)
    if mirror is None:
        axes = principal_axes(product(flat, whitened))
        signs = np.ones(len(axes))
    else:
        axes, signs = _even_and_odd_axes(flat, flat[:, mirror], whitened)
    arrays = {
        "mean": moments.mean.reshape(-1, depth).mean(axis=0),
        "projection": projection,
        "atoms": (axes @ whitening.T).reshape(-1, rows, cols, channels),
        "covariances": (axes @ whitened.T).reshape(-1, rows, cols, depth),
        "signs": signs,
    }
    return {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}


def _even_and_odd_axes(filters: Array, mirrored: Array, whitened: Array) -> tuple[Array, Array]:
    """The principal axes of the filters' even and odd halves, merged in groups, and signs."""
    groups, energies, signs = [], [], []
    for sign in (1, -1):
        rows = product(filters + sign * mirrored, whitened)
        axes = principal_axes(rows)
        energy = np.square(rows @ axes.T).sum(axis=0)
        count = int((energy > _NEGLIGIBLE * energy.sum()).sum())
        padded = np.pad(axes[:count], ((0, -count % GROUP), (0, 0)))
        for start in range(0, count, GROUP):
            groups.append(padded[start : start + GROUP])
            energies.append(energy[start : start + GROUP].sum())
            signs.append(sign)
    order = np.argsort(energies)[::-1]
    return np.concatenate(np.take(groups, order, axis=0)), np.repeat(np.take(signs, order), GROUP)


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
