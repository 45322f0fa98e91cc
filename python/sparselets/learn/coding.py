"""Sparse coding: orthogonal matching pursuit and dictionary learning. Vectors are rows."""

import numpy as np
from scipy.sparse import csr_array

from .. import _core
from .._typing import Array
from ..progress import track
from ..runtime import thread_map
from .algebra import principal_axes, product

_RELAXED_STEPS = 200
_POLISH_STEPS = 6
_PENALTY = 0.4  # couples the dense and the sparse copy of the activations
_CHUNK = 240


def chunks(count: int, size: int = _CHUNK) -> list[slice]:
    """Fixed slices to spread over threads, so that sums do not depend on how many there are."""
    return [slice(start, start + size) for start in range(0, count, size)]


def unit_rows(matrix: Array) -> Array:
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-30)


def omp(signals: Array, atoms: Array, nonzeros: int) -> csr_array:
    """The (N, K) activations, `nonzeros` or fewer a row, that best rebuild `signals`."""
    atoms = atoms.astype(np.float64)
    return _sparse(*_core.pursue(atoms @ atoms.T, product(signals, atoms.T), nonzeros), len(atoms))


def recode(signals: Array, atoms: Array, activations: csr_array, nonzeros: int) -> csr_array:
    """For each signal, the better of its largest activations, refitted, and those of OMP."""
    support = _largest(activations.toarray(), nonzeros)
    return _sparse(*_recode(signals, atoms, support), len(atoms))


def learn_dictionary(
    signals: Array, n_atoms: int, nonzeros: int, rng: np.random.Generator
) -> tuple[Array, csr_array]:
    """Atoms and activations that minimise the squared error of rebuilding `signals`.

    Alternating OMP with least squares stalls early, because a support changes only by leaps.
    Here activations start under an L1 penalty that hardens into the sparsity limit (ADMM), and
    OMP only polishes.
    """
    if nonzeros == n_atoms:
        atoms = np.zeros((n_atoms, signals.shape[1]))
        axes = principal_axes(signals)[:n_atoms]
        atoms[: len(axes)] = axes
        return atoms, csr_array(product(signals, atoms.T))
    scale = np.sqrt(np.square(signals, dtype=np.float64).sum(axis=1).mean()) or 1.0
    scaled = (signals / scale).astype(np.float32)
    if n_atoms == len(signals):
        return unit_rows(scaled), omp(signals, unit_rows(scaled), nonzeros)
    atoms, dense = _relax(scaled, n_atoms, nonzeros, rng)
    support = _largest(dense, nonzeros)
    for step in range(_POLISH_STEPS):
        if step:
            atoms = _fit_atoms(product(dense.T, dense), product(dense.T, scaled), atoms)
        support, values = _recode(scaled, atoms, support)
        dense = _sparse(support, values, n_atoms).toarray().astype(np.float32)
    return atoms, _sparse(support, values * scale, n_atoms)


def _largest(dense: Array, count: int) -> Array:
    return np.argpartition(-np.abs(dense), count - 1, axis=1)[:, :count]


def _sparse(indices: Array, values: Array, n_atoms: int) -> csr_array:
    starts = np.arange(len(indices) + 1) * indices.shape[1]
    matrix = csr_array(
        (values.ravel(), indices.ravel(), starts), (len(indices), n_atoms), copy=True
    )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _fit_atoms(gram: Array, products: Array, previous: Array) -> Array:
    """Least squares, with a slight pull that keeps unused atoms where they were."""
    pull = 1e-4 * gram.trace() / len(gram) + 1e-12
    inverse = np.linalg.inv(gram + pull * np.eye(len(gram))).astype(np.float32)
    return unit_rows(inverse @ (products + pull * previous))


def _relax(
    signals: Array, n_atoms: int, nonzeros: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    atoms = unit_rows(signals[rng.choice(len(signals), n_atoms, replace=False)])
    # Noise separates atoms drawn from equal or zero signals.
    atoms = unit_rows(atoms + 0.01 * unit_rows(rng.standard_normal(atoms.shape, np.float32)))
    activations = np.zeros((len(signals), n_atoms), np.float32)
    excess = np.zeros_like(activations)

    def improve(job: tuple[slice, Array, Array, float]) -> tuple[Array, Array]:
        rows, atoms, inverse, softness = job
        products, sparse, dual = signals[rows] @ atoms.T, activations[rows], excess[rows]
        for _ in range(3):
            free = (products + _PENALTY * (sparse - dual)) @ inverse + dual
            sizes = np.abs(free)
            cut = np.partition(sizes, -nonzeros - 1, axis=1)[:, [-nonzeros - 1]]
            sparse = (sizes > cut) * (free - np.copysign(softness * cut, free))
            dual = free - sparse
        activations[rows], excess[rows] = sparse, dual
        return sparse.T @ sparse, sparse.T @ signals[rows]

    for step in track(range(_RELAXED_STEPS), f"Learning {n_atoms} atoms"):
        inverse = np.linalg.inv(atoms @ atoms.T + _PENALTY * np.eye(n_atoms)).astype(np.float32)
        softness = max(1 - 1.4 * step / _RELAXED_STEPS, 0)
        gram, products = np.zeros_like(inverse), np.zeros_like(atoms)
        jobs = [(rows, atoms, inverse, softness) for rows in chunks(len(signals))]
        for more_gram, more_products in thread_map(improve, jobs):
            gram += more_gram
            products += more_products
        atoms = _fit_atoms(gram, products, atoms)
    return atoms, activations


def _recode(signals: Array, atoms: Array, support: Array) -> tuple[Array, Array]:
    """For each signal, the better of its present support, refitted, and the one that OMP finds."""
    wide = atoms.astype(np.float64)
    gram, products = wide @ wide.T, product(signals, wide.T)
    fresh, values = _core.pursue(gram, products, support.shape[1])
    explained = (np.take_along_axis(products, fresh, 1) * values).sum(axis=1)
    for rows in chunks(len(signals)):
        old = support[rows]
        target = np.take_along_axis(products[rows], old, 1)
        blocks = gram[old[:, :, None], old[:, None, :]] + 1e-7 * np.eye(old.shape[1])
        refit = np.linalg.solve(blocks, target[..., None])[..., 0]
        better = (target * refit).sum(axis=1) > explained[rows]
        fresh[rows][better], values[rows][better] = old[better], refit[better]
    return fresh, values
