"""Girshick et al. 2013: reconstructive atoms and support, with values trained by a hinge loss."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse

from .._typing import Array
from ..banks import SparseletBank
from ..progress import bar
from . import reconstructive
from .calibration import calibrate
from .coding import chunks
from .problem import Examples, Problem

_PULL = 3.0  # weight of the distance from the starting filters, against the summed loss
_ITERATIONS = 150
_POSITIVES, _NEGATIVES = 20, 200


def learn(problem: Problem, n_atoms: int, nonzeros: int) -> SparseletBank:
    start = reconstructive.learn(problem, n_atoms, nonzeros)
    atoms, activations = start.dictionary.reshape(n_atoms, -1), start.activations
    if problem.task is None:
        design, offsets, margins = _one_against_rest(problem, atoms, activations)
    else:
        design, offsets, margins = _design(problem.task(start), atoms, activations)
    initial = np.concatenate([activations.data, np.zeros(len(start))])
    with bar("Training activations", _ITERATIONS) as advance:
        best = optimize.minimize(
            hinge_loss,
            initial,
            args=(design, offsets, margins, initial, _PULL),
            jac=True,
            method="L-BFGS-B",
            callback=lambda _: advance(),
            options={"maxiter": _ITERATIONS},
        ).x
    activations.data = best[: activations.nnz]
    if problem.task is None:
        return calibrate(problem, atoms, activations)
    return problem.result(atoms, activations, best[activations.nnz :])


def hinge_loss(
    values: Array,
    design: sparse.csr_array,
    offsets: Array,
    margins: Array,
    initial: Array,
    pull: float,
) -> tuple[float, Array]:
    """Squared hinge loss of the signed scores `design @ values + offsets`, and its gradient."""
    shortfall = (margins - offsets - design @ values).clip(0)
    moved = values - initial
    return 0.5 * (shortfall @ shortfall + pull * moved @ moved), pull * moved - shortfall @ design


def _rows(
    activations: sparse.csr_array, filters: Array, responses: Array, patches: Array
) -> sparse.csr_array:
    """For each pair of a filter and a patch: its response's derivative by the values and biases."""
    numbered = sparse.csr_array(
        (np.arange(activations.nnz), activations.indices, activations.indptr), activations.shape
    )[filters]
    values = responses[np.repeat(patches, np.diff(numbered.indptr)), numbered.indices]
    by_value = sparse.csr_array(
        (values, numbered.data, numbered.indptr), (len(filters), activations.nnz)
    )
    by_bias = sparse.eye_array(activations.shape[0], format="csr", dtype=np.float32)[filters]
    return sparse.hstack([by_value, by_bias], format="csr")


def _design(
    batches: Iterator[Examples], atoms: Array, activations: sparse.csr_array
) -> tuple[sparse.csr_array, Array, Array]:
    blocks, offsets, margins = [], [], []
    for batch in batches:
        pairs = np.arange(len(batch.filter))
        signed_sum = sparse.csr_array(
            (batch.signs[batch.example], (batch.example, pairs)), (len(batch.signs), len(pairs))
        )
        blocks.append(signed_sum @ _rows(activations, batch.filter, batch.patches @ atoms.T, pairs))
        offsets.append(batch.signs * batch.offsets)
        margins.append(batch.margins)
    if not blocks:
        raise ValueError("the model finds nothing in these images; pass more, or other ones")
    return sparse.vstack(blocks, format="csr"), np.concatenate(offsets), np.concatenate(margins)


def _one_against_rest(
    problem: Problem, atoms: Array, activations: sparse.csr_array
) -> tuple[sparse.csr_array, Array, Array]:
    """Each filter's top patches against other filters' that it scores lower.

    The boundary lies midway between the two groups' mean scores, with the means as margins.
    """
    count, rng = len(problem.bank), problem.rng()
    patches, owners = problem.detections(int(np.clip(20_000 // count, 3, _POSITIVES)))
    responses = patches @ atoms.T
    negatives = int(np.clip(2e7 // max(activations.nnz, 1), 20, _NEGATIVES))
    blocks, offsets, margins = [], [], []
    for rows in chunks(count):
        filters = np.arange(count)[rows]
        own = np.flatnonzero((owners >= filters[0]) & (owners <= filters[-1]))
        rest = rng.choice(len(patches), min(negatives, len(patches)), replace=False)
        own_scores = np.einsum("ij,ij->i", patches[own], problem.filters[owners[own]])
        rest_scores = problem.filters[rows] @ patches[rest].T
        local = owners[own] - filters[0]
        high = np.bincount(local, own_scores) / np.bincount(local)
        low = np.minimum(rest_scores.mean(axis=1), high)
        which, other = np.nonzero(rest_scores < ((high + low) / 2)[:, None])
        who = np.concatenate([local, which])
        signs = np.repeat(np.array([1, -1], np.float32), [len(own), len(which)])
        block = _rows(activations, filters[who], responses, np.concatenate([own, rest[other]]))
        blocks.append(sparse.diags_array(signs) @ block)
        offsets.append(-signs * ((high + low) / 2)[who])
        margins.append(((high - low) / 2)[who])
    return sparse.vstack(blocks, format="csr"), np.concatenate(offsets), np.concatenate(margins)
