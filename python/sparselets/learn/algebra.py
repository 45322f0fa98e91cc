"""Large products and decompositions that Ctrl-C can stop, as one call of BLAS or LAPACK cannot."""

from concurrent.futures import Future
from threading import Thread

import numpy as np

from .._typing import Array
from ..runtime import thread_map

_MULTIPLY_ADDS_AT_ONCE = 1 << 32


def product(left: Array, right: Array) -> Array:
    """`left @ right`, in bands that do not depend on the thread count."""
    step = max(_MULTIPLY_ADDS_AT_ONCE // max(right.size, 1), 16)
    if len(left) <= step:
        return left @ right
    right = right.astype(np.result_type(left, right), copy=False)
    result = np.empty((len(left), right.shape[1]), right.dtype)

    def fill(start: int) -> None:
        np.matmul(left[start : start + step], right, out=result[start : start + step])

    list(thread_map(fill, range(0, len(left), step)))
    return result


def gram(matrix: Array) -> Array:
    """`matrix.T @ matrix`, summed in float64."""
    size = matrix.shape[1]
    step = max(2 * _MULTIPLY_ADDS_AT_ONCE // size**2, 16)
    total = np.zeros((size, size))
    for start in range(0, len(matrix), step):
        band = matrix[start : start + step]
        total += band.T @ band
    return total


def eigh(matrix: Array) -> tuple[Array, Array]:
    """Rising eigenvalues of a symmetric matrix, and the eigenvectors as columns."""
    result: Future[tuple[Array, Array]] = Future()

    def decompose() -> None:
        try:
            result.set_result(np.linalg.eigh(matrix))
        except Exception as error:  # the caller raises it
            result.set_exception(error)

    # Ctrl-C ends the wait for another thread, and a program exits without waiting for a daemon.
    Thread(target=decompose, daemon=True).start()
    return result.result()


def principal_axes(rows: Array) -> Array:
    """Orthonormal rows that span these, the one that holds most of their energy first."""
    rows = rows.astype(np.float64)
    if len(rows) >= rows.shape[1]:
        return eigh(gram(rows))[1].T[::-1]
    values, vectors = eigh(gram(rows.T))
    real = values > 1e-13 * values[-1]
    return product((vectors[:, real] / np.sqrt(values[real])).T[::-1], rows)
