"""Compresses a bank by the variance of its responses."""

from contextlib import suppress

from ..banks import Bank, SparseletBank
from ..learn.samples import Samples, TooFewPatchesError, measure
from .sizing import Request, cheapest_within, split, warn

TOLERANCE = 0.05
_POOR = 0.6  # share of the variance


def compress_bank(bank: Bank, samples: Samples, request: Request) -> Bank:
    """Keeps all but `tolerance` of the variance of the responses to held-out patches."""
    ladders = request.ladders(bank)
    if not any(ladders):
        warn(f"{len(bank)} filters are too few for sparselets to be faster; they stay exact")
        return bank
    training, held = split(samples.items, request.seed)
    problem = request.problem(bank, Samples(training, samples.maps))
    moments = problem.moments
    # Should the held-out images be blank or tiny, the training ones judge.
    with suppress(TooFewPatchesError):
        moments = measure(
            Samples(held, samples.maps), bank.shape[1:], request.seed + 1, at_least=100
        )
    total = moments.variances(problem.filters).sum()

    def loss(small: SparseletBank) -> float:
        difference = small.weights.reshape(len(bank), -1) - problem.filters
        offsets = difference @ moments.mean + small.bias - bank.bias
        return float((moments.variances(difference) + offsets**2).sum() / (total or 1))

    found = cheapest_within(request, problem, loss)
    if found is None:
        warn(
            f"no sparselets that keep {1 - request.tolerance:.1%} of the variance would be faster "
            "than these filters; they stay exact. A larger tolerance may help"
        )
        return bank
    chosen = request.sparsity is None or (request.n_atoms is None and not request.dictionaries)
    if found[1] > (request.tolerance if chosen else _POOR):
        warn(f"{found[0]} loses {found[1]:.0%} of the responses' variance; more atoms would help")
    return found[0]
