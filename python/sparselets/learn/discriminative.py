"""Girshick et al. 2013: reconstructive atoms and support, with values trained by a hinge loss."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from .._typing import Array
from ..banks import SparseletBank
from ..progress import bar
from . import reconstructive
from .algebra import product
from .coding import chunks
from .gains import fit_gains
from .problem import Problem
from .svm import squared_hinge

_PULL = 3.0  # weight of the distance from the starting values, against the summed loss
_ITERATIONS = 150
_POSITIVES, _NEGATIVES = 20, 200


class Examples(NamedTuple):
    """Their signed scores are `design @ values + offsets`, and should reach their margins."""

    design: sparse.csr_array
    offsets: Array
    margins: Array


def learn(problem: Problem, n_atoms: int, nonzeros: int) -> SparseletBank:
    bank = reconstructive.learn(problem, n_atoms, nonzeros)
    if problem.retrain:
        return problem.retrain(bank)
    atoms, activations = bank.dictionary.reshape(n_atoms, -1), bank.activations.copy()
    initial = np.concatenate([activations.data, np.zeros(len(bank))])
    designs, offsets, margins = zip(*_one_against_rest(problem, atoms, activations), strict=True)
    examples = Examples(
        sparse.vstack(designs, format="csr"), np.concatenate(offsets), np.concatenate(margins)
    )
    with bar("Training activations", _ITERATIONS) as advance:
        best = optimize.minimize(
            squared_hinge_loss,
            initial,
            args=(examples, initial, _PULL),
            jac=True,
            method="L-BFGS-B",
            callback=lambda _: advance(),
            options={"maxiter": _ITERATIONS},
        ).x
    # The trained biases only placed the boundaries. A bank keeps its responses' means instead.
    activations.data = best[: activations.nnz]
    return fit_gains(problem, atoms, activations)


def squared_hinge_loss(
    values: Array, examples: Examples, initial: Array, pull: float
) -> tuple[float, Array]:
    """With a pull towards the initial values, and its gradient."""
    design, offsets, margins = examples
    losses, slopes = squared_hinge(margins - offsets - design @ values)
    moved = values - initial
    return losses.sum() + pull / 2 * moved @ moved, pull * moved - slopes @ design


def derivatives(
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


def _one_against_rest(
    problem: Problem, atoms: Array, activations: sparse.csr_array
) -> Iterator[Examples]:
    """Each filter's top patches against other filters' that it scores lower.

    The boundary lies midway between the two groups' mean scores, with the means as margins.
    """
    count, rng = len(problem.bank), problem.rng()
    patches, owners = problem.detections(int(np.clip(20_000 // count, 3, _POSITIVES)))
    responses = product(patches, atoms.T)
    negatives = int(np.clip(2e7 // max(activations.nnz, 1), 20, _NEGATIVES))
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
        block = derivatives(
            activations, filters[who], responses, np.concatenate([own, rest[other]])
        )
        yield Examples(
            sparse.diags_array(signs) @ block,
            -signs * ((high + low) / 2)[who],
            ((high - low) / 2)[who],
        )
