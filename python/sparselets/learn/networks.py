"""The losses of Cheng et al.'s two networks, with their gradients.

Patches, filters and atoms are rows. Products run in the patches' precision; losses are summed in
float64.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from .._typing import Array
from ..runtime import thread_map
from .coding import chunks, unit_rows

BETA, RHO, GAMMA = 3.0, 0.05, 0.001

_CHUNK = 1024


def coarse_loss(parameters: Array, patches: Array) -> tuple[float, Array]:
    """Eq. 4 to 7 and the gradient. `parameters` is the atoms, at any length, then the decoder."""
    raw, decoder = parameters.reshape(2, -1, patches.shape[1])
    atoms, decoder = unit_rows(raw).astype(patches.dtype), decoder.astype(patches.dtype)
    count, pieces = len(patches), chunks(len(patches), _CHUNK)
    hidden = np.concatenate(list(thread_map(lambda rows: expit(patches[rows] @ atoms.T), pieces)))
    mean = hidden.mean(axis=0, dtype=np.float64).clip(1e-12, 1 - 1e-12)
    divergence = RHO * np.log(RHO / mean) + (1 - RHO) * np.log((1 - RHO) / (1 - mean))
    slope = (BETA * ((1 - RHO) / (1 - mean) - RHO / mean)).astype(patches.dtype)

    def piece(rows: slice) -> tuple[float, Array, Array]:
        h = hidden[rows]
        error = h @ decoder - patches[rows]
        back = (error @ decoder.T + slope) * h * (1 - h)
        return np.square(error).sum(dtype=np.float64) / 2, back.T @ patches[rows], h.T @ error

    error, by_atoms, by_decoder = _total(piece, pieces, count)
    gradient = np.concatenate([_on_sphere(raw, by_atoms), by_decoder])
    return error + BETA * divergence.sum(), gradient.ravel()


def fine_loss(
    parameters: Array,
    support: csr_array,
    patches: Array,
    labels: Array,
    filters: Array,
    loss: str = "squared",
    logit_scale: float = 1.0,
    score_weight: float = 0.0,
) -> tuple[float, Array]:
    """Eq. 8 to 10 and the gradient. `parameters` is the atoms, then the values on the support.

    `score_weight` adds the squared distance from the filters, which on whitened patches is the
    error of their scores.
    """
    size = support.shape[1] * patches.shape[1]
    raw, values = parameters[:size].reshape(support.shape[1], -1), parameters[size:]
    atoms = unit_rows(raw).astype(patches.dtype)
    dense = csr_array((logit_scale * values, support.indices, support.indptr), support.shape)
    weights = dense.toarray().astype(patches.dtype)

    def piece(rows: slice) -> tuple[float, Array, Array]:
        hidden = patches[rows] @ atoms.T
        logits = hidden @ weights.T
        if loss == "scores":
            back = logits - logit_scale * (patches[rows] @ filters.T)
            error = np.square(back).sum(dtype=np.float64) / 2
        else:
            error, back = _softmax_loss(logits, labels[rows], loss)
        return error, (back @ weights).T @ patches[rows], back.T @ hidden

    error, by_atoms, by_weights = _total(piece, chunks(len(patches), _CHUNK), len(patches))
    by_weights *= logit_scale
    if score_weight:
        activations = weights / logit_scale
        missed = activations @ atoms - filters
        error += score_weight / 2 * np.square(missed).sum(dtype=np.float64)
        by_atoms += score_weight * (activations.T @ missed)
        by_weights += score_weight * (missed @ atoms.T)
    by_values = by_weights[support.tocoo().coords] + GAMMA * values
    gradient = np.concatenate([_on_sphere(raw, by_atoms).ravel(), by_values])
    return error + GAMMA / 2 * float(values @ values), gradient


def _softmax_loss(logits: Array, labels: Array, loss: str) -> tuple[float, Array]:
    """The summed loss and its derivative by the logits, which it overwrites."""
    own = np.arange(len(labels)), labels
    logits -= logits.max(axis=1, keepdims=True)
    own_logits = logits[own].astype(np.float64)
    # The floor keeps probabilities, and their squares, out of the slow subnormal range.
    p = np.exp(logits.clip(-30, out=logits), out=logits)
    totals = p.sum(axis=1, dtype=np.float64)
    p /= totals[:, None].astype(p.dtype)
    if loss == "cross-entropy":
        p[own] -= 1
        return float((np.log(totals) - own_logits).sum()), p
    right = np.exp(own_logits) / totals
    squares = np.einsum("ij,ij->i", p, p).astype(np.float64)
    back = p * (p - (squares - right)[:, None].astype(p.dtype))
    back[own] -= p[own]
    return float((squares - 2 * right + 1).sum() / 2), back


def _total(
    piece: Callable[[slice], tuple[float, Array, Array]], pieces: list[slice], count: int
) -> tuple[float, Array, Array]:
    results = thread_map(piece, pieces)
    loss, first, second = next(results)
    for more_loss, more_first, more_second in results:
        loss += more_loss
        first += more_first
        second += more_second
    return loss / count, first.astype(np.float64) / count, second.astype(np.float64) / count


def _on_sphere(raw: Array, gradient: Array) -> Array:
    """The gradient by `raw`, given the one by its unit-length rows."""
    atoms = unit_rows(raw)
    tangent = gradient - atoms * (gradient * atoms).sum(axis=1, keepdims=True)
    return tangent / np.linalg.norm(raw, axis=1, keepdims=True)
