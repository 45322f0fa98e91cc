"""Cheng et al. 2015: an auto-encoder gives coarse atoms, and a softmax network refines them.

`train_coarse` and `train_fine` are the paper's Algorithms 1 and 2. Patches, filters and atoms are
rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.sparse import csr_array

from .._typing import Array
from ..banks import SparseletBank
from ..progress import bar
from .algebra import product
from .coding import omp, recode, unit_rows
from .gains import fit_gains
from .networks import coarse_loss, fine_loss
from .problem import Problem
from .response import RIDGE

LOSSES = ("squared", "cross-entropy", "scores")

_PATIENCE = 10  # steps without a better validation loss
_COARSE_RIDGE, _INPUT_SPREAD = 0.1, 0.2
_SCORE_WEIGHTS = (0.01, 0.1, 1.0)
_ROUNDS = 30
_GROWING = 0.75  # the share of the rounds until the support has its full size
_HELD_OUT = 5  # one detection in so many


@dataclass
class Curves:
    """The training loss after each iteration, and the validation loss by its number."""

    training: list[float] = field(default_factory=list)
    validation: dict[int, float] = field(default_factory=dict)

    def extend(self, later: "Curves") -> None:
        self.validation |= {len(self.training) + i: loss for i, loss in later.validation.items()}
        self.training += later.training


class _Whitened(NamedTuple):
    """Detections and filters in a space where their products are the scores, up to one factor."""

    patches: Array
    filters: Array


def learn(problem: Problem, n_atoms: int, nonzeros: int) -> SparseletBank:
    if problem.atoms is not None:
        raise ValueError("coarse-to-fine trains the atoms, so it cannot keep a given dictionary")
    options = problem.options
    if min(options.get(name, 1) for name in ("n", "iterations", "logit_scale")) <= 0:
        raise ValueError("n, iterations and logit_scale must be positive")
    loss, iterations = options.get("loss", "squared"), options.get("iterations", 150)
    if loss not in (*LOSSES, "paper"):
        raise ValueError(f"loss must be one of {', '.join(LOSSES)} or paper, got {loss!r}")
    n = options.get("n", int(np.clip(10_000 // len(problem.bank), 2, 20)))
    patches, labels = problem.detections(n)
    moments, power = problem.moments, options.get("whitening", 0.5)

    coarse = _whiten(problem, patches, power, _COARSE_RIDGE)
    atoms, _ = train_coarse(*coarse, n_atoms, problem.seed, iterations)
    atoms = product(atoms, moments.power(-power, _COARSE_RIDGE))
    atoms = unit_rows(product(atoms, moments.power(0.5, RIDGE)))

    fine = _whiten(problem, patches, 0.5, RIDGE)
    train = partial(
        train_fine,
        filters=fine.filters,
        atoms=atoms,
        nonzeros=nonzeros,
        loss="squared" if loss == "paper" else loss,
        logit_scale=options.get("logit_scale", 1.0 if loss == "paper" else 15.0),
    )
    weight, rounds = 0.0, 1
    if loss != "paper":
        rounds = min(_ROUNDS, iterations)
        weight = _score_weight(partial(train, iterations=4 * iterations // rounds), fine, labels)
    atoms, activations, _ = train(
        fine.patches, labels, iterations=iterations, score_weight=weight, rounds=rounds
    )
    return fit_gains(problem, product(atoms, moments.power(-0.5, RIDGE)), activations)


def _whiten(problem: Problem, patches: Array, power: float, ridge: float) -> _Whitened:
    moments = problem.moments
    centred = patches - moments.mean.astype(np.float32)
    inputs = product(centred, moments.power(-power, ridge).astype(np.float32))
    filters = product(problem.filters, moments.power(power, ridge))
    if problem.importance is not None:
        filters *= problem.importance[:, None]
    filters /= np.linalg.norm(filters, axis=1).mean() or 1
    return _Whitened(inputs * (_INPUT_SPREAD / inputs.std()), filters.astype(np.float32))


def _score_weight(
    train: Callable[..., tuple[Array, csr_array, Curves]], data: _Whitened, labels: Array
) -> float:
    """The one after whose short run held-out detections keep their own filters' scores best.

    Their errors are taken about the mean, which a bias mends, and those on the background added.
    """
    held_out = np.arange(len(labels)) % _HELD_OUT == 0

    def error(weight: float) -> float:
        atoms, activations, _ = train(
            data.patches[~held_out], labels[~held_out], score_weight=weight
        )
        learned = activations @ atoms
        gains = (learned * data.filters).sum(axis=1) / (np.square(learned).sum(axis=1) + 1e-30)
        missed = gains[:, None] * learned - data.filters
        own = (
            np.einsum("ij,ij->i", data.patches[held_out], missed[labels[held_out]]) / _INPUT_SPREAD
        )
        return float(own.var() + np.square(missed).sum(axis=1).mean())

    return min(_SCORE_WEIGHTS, key=error)


def train_coarse(
    patches: Array, filters: Array, n_atoms: int, seed: int = 0, iterations: int = 150
) -> tuple[Array, Curves]:
    """Unit-length atoms from a sparse auto-encoder with a random start.

    Training stops when the share of the filters outside the atoms' span stops falling.
    """
    start = unit_rows(np.random.default_rng(seed).standard_normal((n_atoms, patches.shape[1])))

    def validate(parameters: Array) -> float:
        basis = np.linalg.qr(parameters[: start.size].reshape(start.shape).T)[0]
        return 1 - float(np.square(filters @ basis).sum() / np.square(filters).sum())

    with bar("Coarse atoms", iterations) as advance:
        loss = partial(coarse_loss, patches=patches)
        both = np.concatenate([start, start]).ravel()
        best, curves = _minimise(loss, both, validate, iterations, advance)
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
    score_weight: float = 0.0,
    rounds: int = 1,
) -> tuple[Array, csr_array, Curves]:
    """Atoms and activations trained together, on the support that OMP gives (Eq. 11).

    `loss` is the paper's "squared" error of the softmax, its "cross-entropy", or the squared error
    against the original filters' "scores". `score_weight` holds the filters near the originals.
    The iterations are shared among `rounds`, before each of which the support is chosen again and
    may grow: atoms that first serve few filters end with less error. A round stops when the learned
    filters, whatever their scale, stop nearing the original ones.
    """
    if loss not in LOSSES:
        raise ValueError(f"loss must be one of {', '.join(LOSSES)}, got {loss!r}")
    atoms = unit_rows(atoms)
    shares = np.minimum(np.arange(1, rounds + 1) / max(int(_GROWING * rounds), 1), 1)
    widths = np.ceil(shares * nonzeros).astype(int).tolist()
    activations, curves = omp(filters, atoms, widths[0]), Curves()
    directions, size = unit_rows(filters), atoms.size

    def unpack(parameters: Array, support: csr_array) -> tuple[Array, csr_array]:
        values = (parameters[size:], support.indices, support.indptr)
        dictionary = unit_rows(parameters[:size].reshape(support.shape[1], -1))
        return dictionary, csr_array(values, support.shape)

    def validate(parameters: Array, support: csr_array) -> float:
        dictionary, values = unpack(parameters, support)
        cosines = (unit_rows(values @ dictionary) * directions).sum(axis=1)
        return 1 - float(np.square(cosines).mean())

    def objective(parameters: Array, support: csr_array) -> tuple[float, Array]:
        return fine_loss(
            parameters, support, patches, labels, filters, loss, logit_scale, score_weight
        )

    with bar("Fine atoms", iterations) as advance:
        for number, width in enumerate(widths):
            if number:
                activations = recode(filters, atoms, activations, width)
            best, more = _minimise(
                partial(objective, support=activations),
                np.concatenate([atoms.ravel(), activations.data]),
                partial(validate, support=activations),
                max(iterations // rounds, 1),
                advance,
            )
            atoms, activations = unpack(best, activations)
            curves.extend(more)
    return atoms, activations, curves


def _minimise(
    loss: Callable[[Array], tuple[float, Array]],
    start: Array,
    validate: Callable[[Array], float],
    iterations: int,
    advance: Callable[[], None],
) -> tuple[Array, Curves]:
    """L-BFGS with early stopping. The starting point is not a candidate: the stage must train."""
    curves, best = Curves(), start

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
