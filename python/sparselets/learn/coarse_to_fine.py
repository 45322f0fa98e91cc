"""Cheng et al. 2015: an auto-encoder gives coarse atoms, and a softmax network refines them.

`train_coarse` and `train_fine` are the paper's Algorithms 1 and 2. Patches, filters and atoms are
rows. Products run in the patches' precision; losses are summed in float64.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import optimize
from scipy.sparse import csr_array
from scipy.special import expit

from .._typing import Array
from ..banks import SparseletBank
from ..progress import bar
from ..runtime import thread_map
from .algebra import product
from .calibration import calibrate
from .coding import chunks, omp, unit_rows
from .problem import Problem

BETA, RHO, GAMMA = 3.0, 0.05, 0.001
LOSSES = ("squared", "cross-entropy", "scores")

_PATIENCE = 10  # steps without a better validation loss
_CHUNK = 1024
_RIDGE, _INPUT_SPREAD = 0.1, 0.2


@dataclass
class Curves:
    """The training loss after each iteration, and the validation loss by its number."""

    training: list[float] = field(default_factory=list)
    validation: dict[int, float] = field(default_factory=dict)


def learn(problem: Problem, n_atoms: int, nonzeros: int) -> SparseletBank:
    if problem.atoms is not None:
        raise ValueError("coarse-to-fine trains the atoms, so it cannot keep a given dictionary")
    options = problem.options
    if min(options.get(name, 1) for name in ("n", "iterations", "logit_scale")) <= 0:
        raise ValueError("n, iterations and logit_scale must be positive")
    n = options.get("n", int(np.clip(20_000 // len(problem.bank), 2, 20)))
    moments, power = problem.moments, options.get("whitening", 0.5)
    patches, labels = problem.detections(n)

    # The paper leaves the inputs' preparation open. Centred and whitened patches, with the
    # filters mapped so that their scores stay the same, train better than raw HOG.
    whiten = moments.power(-power, _RIDGE)
    inputs = product(patches - moments.mean.astype(np.float32), whiten.astype(np.float32))
    inputs *= _INPUT_SPREAD / inputs.std()
    filters = product(problem.filters, moments.power(power, _RIDGE))
    filters = (filters / np.linalg.norm(filters, axis=1).mean()).astype(np.float32)

    iterations = options.get("iterations", 150)
    atoms, _ = train_coarse(inputs, filters, n_atoms, problem.seed, iterations)
    atoms, activations, _ = train_fine(
        inputs,
        labels,
        filters,
        atoms,
        nonzeros,
        loss=options.get("loss", "squared"),
        logit_scale=options.get("logit_scale", 15.0),
        iterations=iterations,
    )
    return calibrate(problem, product(atoms, whiten), activations)


def train_coarse(
    patches: Array, filters: Array, n_atoms: int, seed: int = 0, iterations: int = 150
) -> tuple[Array, Curves]:
    """Unit-length atoms from a sparse auto-encoder.

    Training stops when the share of the filters outside the atoms' span stops falling.
    """
    rng = np.random.default_rng(seed)
    start = unit_rows(rng.standard_normal((n_atoms, patches.shape[1])))
    start = unit_rows(
        unit_rows(filters[rng.choice(len(filters), n_atoms, replace=False)]) + 0.1 * start
    )

    def validate(parameters: Array) -> float:
        basis = np.linalg.qr(parameters[: start.size].reshape(start.shape).T)[0]
        return 1 - float(np.square(filters @ basis).sum() / np.square(filters).sum())

    best, curves = _minimise(
        lambda parameters: coarse_loss(parameters, patches),
        np.concatenate([start, start]).ravel(),
        validate,
        iterations,
        "Coarse atoms",
    )
    return unit_rows(best[: start.size].reshape(start.shape)), curves


def train_fine(
    patches: Array,
    labels: Array,
    filters: Array,
    atoms: Array,
    nonzeros: int,
    loss: str = "squared",
    logit_scale: float = 1.0,
    iterations: int = 150,
) -> tuple[Array, csr_array, Curves]:
    """Atoms and activations trained together, on the support that OMP gives (Eq. 11).

    `loss` is the paper's "squared" error of the softmax, its "cross-entropy", or the squared error
    against the original filters' "scores". Training stops when the learned filters, whatever
    their scale, stop getting closer to the original ones.
    """
    if loss not in LOSSES:
        raise ValueError(f"loss must be one of {', '.join(LOSSES)}, got {loss!r}")
    support = omp(filters, atoms, nonzeros)
    directions = unit_rows(filters)

    def unpack(parameters: Array) -> tuple[Array, csr_array]:
        values = (parameters[atoms.size :], support.indices, support.indptr)
        return unit_rows(parameters[: atoms.size].reshape(atoms.shape)), csr_array(
            values, support.shape
        )

    def validate(parameters: Array) -> float:
        dictionary, activations = unpack(parameters)
        cosines = (unit_rows(activations @ dictionary) * directions).sum(axis=1)
        return 1 - float(np.square(cosines).mean())

    best, curves = _minimise(
        lambda p: fine_loss(p, support, patches, labels, filters, loss, logit_scale),
        np.concatenate([atoms.ravel(), support.data]),
        validate,
        iterations,
        "Fine atoms",
    )
    return *unpack(best), curves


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
) -> tuple[float, Array]:
    """Eq. 8 to 10 and the gradient. `parameters` is the atoms, then the values on the support."""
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
    by_values = logit_scale * by_weights[support.tocoo().coords] + GAMMA * values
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


def _minimise(
    loss: Callable[[Array], tuple[float, Array]],
    start: Array,
    validate: Callable[[Array], float],
    iterations: int,
    description: str,
) -> tuple[Array, Curves]:
    """L-BFGS with early stopping. The starting point is not a candidate: the stage must train."""
    curves, best = Curves(), start

    with bar(description, iterations) as advance:

        def step(intermediate_result: optimize.OptimizeResult) -> None:
            nonlocal best
            advance()
            curves.training.append(float(intermediate_result.fun))
            curves.validation[len(curves.training)] = validate(intermediate_result.x)
            since = len(curves.training) - min(curves.validation, key=curves.validation.__getitem__)
            if since == 0:
                best = intermediate_result.x.copy()
            elif since == _PATIENCE:
                raise StopIteration

        limits = {"maxiter": iterations, "ftol": 1e-12, "gtol": 1e-10}
        optimize.minimize(loss, start, jac=True, method="L-BFGS-B", callback=step, options=limits)
    return best, curves
