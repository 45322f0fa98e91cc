"""Compresses a bank by the variance of its responses."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from ..._typing import Array
from ...banks import Bank, SparseletBank
from ...learn import response
from ...learn.algebra import principal_axes
from ...learn.coding import unit_rows
from ...learn.samples import Moments, Samples, TooFewPatchesError, count_distinct, measure
from ..sizing import Request, Size, cheapest_within, split

_POOR = 0.3  # share of the variance
_ENOUGH_SAMPLES = 6
_ENOUGH_PATCHES = 4  # for each number in a filter
_LARGE_FILTER = 2048  # numbers
_MOST_SAVED = 8  # times fewer non-zeros than a dense mix of equal error, at best


class BankCompressor:
    """Learns from some of the samples and judges by the others."""

    def __init__(self, bank: Bank, samples: Samples, request: Request) -> None:
        self.request = request
        training, held_out = split(samples.items, request.seed)
        self.held_out = Samples(held_out, samples.maps)
        self.problem = request.problem(bank, Samples(training, samples.maps))
        self._confine_to_span()
        self.scarcity = self._scarcity(samples)
        self.held_out_moments = self._held_out_moments()
        if self.scarcity:
            self.problem.measured = self.problem.moments.with_white_noise()
        spreads = np.sqrt(self.problem.variances)
        typical = np.median(spreads[spreads > 0]) if spreads.any() else 1.0
        self.problem.importance = typical / np.maximum(spreads, 1e-4 * typical)

    def cheapest(self) -> SparseletBank | None:
        """The cheapest bank within the tolerance, or the closest of a given size."""
        viable = self._viable if self.request.automatic else None
        found = cheapest_within(self.request, self.problem, self.loss, viable)
        return found[0] if found else None

    def loss(self, small: SparseletBank) -> float:
        """The share of the variance that other images may lose."""
        lost = self._held_out_loss(small)
        if not self.scarcity:
            return lost
        # The samples cannot vouch for other images, so every direction must be kept as well.
        filters = self.problem.filters
        errors = self.problem.coordinates(small) - filters
        return max(lost, _share(np.square(errors).sum(axis=1), np.square(filters).sum(axis=1)))

    def why_exact(self) -> str:
        kept = f"{1 - self.request.tolerance:.1%} of the variance"
        if self.scarcity:
            return (
                f"{self.scarcity}, and no faster sparselets are sure to keep {kept} on other "
                "images; the filters stay exact. Pass more samples, large and varied ones"
            )
        return (
            f"no sparselets that keep {kept} would be faster than these filters; they stay "
            "exact. A larger tolerance may help"
        )

    def complaints(self, small: SparseletBank) -> list[str]:
        """What a user who gave a size should know of it."""
        request, found = self.request, []
        if request.automatic:
            return []
        chosen = request.sparsity is None or (request.n_atoms is None and not request.dictionaries)
        if chosen or request.tolerance_given:
            lost, limit = self.loss(small), request.tolerance
        else:
            lost, limit = self._held_out_loss(small), max(_POOR, request.tolerance)
        if lost > limit:
            found.append(
                f"{small} loses {lost:.1%} of the responses' variance, more than {limit:.1%}; "
                "more atoms or a lower sparsity would help"
            )
        if (share := request.scan_share(small)) > 1:
            found.append(
                f"{small} is slower than the exact bank: it does {share:.2f} times the work"
            )
        return found

    def least_atoms(self, tolerance: float) -> int:
        """Fewer lose more than this for the typical filter, even in a dense mix."""
        return int((self._dense_losses > tolerance).sum()) + 1

    @cached_property
    def _dense_losses(self) -> Array:
        energies = np.square(response.principal_components(self.problem)[1])
        live = energies[energies.any(axis=1)]
        if not live.size:
            return np.zeros(0)
        return np.median(1 - live.cumsum(axis=1) / live.sum(axis=1, keepdims=True), axis=0)

    def _viable(self, size: Size) -> bool:
        """Spares learning the sizes that have no chance, which takes minutes in a large bank."""
        least = self.least_atoms(self.request.tolerance)
        return min(size.n_atoms, _MOST_SAVED * size.nonzeros) >= 0.8 * least

    def _confine_to_span(self) -> None:
        """The best atoms are mixes of the filters, so a few large filters make a small problem."""
        problem = self.problem
        count, size = problem.filters.shape
        free = self.request.method == "response" and problem.atoms is None
        if free and size > max(count, _LARGE_FILTER) and problem.filters.any():
            problem.basis = principal_axes(unit_rows(problem.filters)).astype(np.float32)

    def _scarcity(self, samples: Samples) -> str | None:
        """Why the samples may not stand for other images."""
        moments = self.problem.moments
        if moments.count < _ENOUGH_PATCHES * min(len(moments.mean), _LARGE_FILTER):
            return f"the samples are small, with {moments.count} distinct patches to learn from"
        distinct = count_distinct(samples, _ENOUGH_SAMPLES)
        if distinct == _ENOUGH_SAMPLES:
            return None
        if distinct < len(samples.items):
            return f"the {len(samples.items)} samples are alike"
        return f"{distinct} samples are few" if distinct > 1 else "there is only one sample"

    def _held_out_moments(self) -> Moments:
        problem = self.problem
        if len(self.held_out.items) + len(problem.samples.items) > 2:
            with suppress(TooFewPatchesError):
                shape = problem.bank.shape[1:]
                return measure(self.held_out, shape, problem.seed + 1, 100, problem.basis)
            self.scarcity = self.scarcity or "the held-out samples are blank or tiny"
        return problem.moments

    @cached_property
    def _held_out_variances(self) -> Array:
        return self.held_out_moments.variances(self.problem.filters)

    def _held_out_loss(self, small: SparseletBank) -> float:
        errors = self.problem.coordinates(small) - self.problem.filters
        offsets = errors @ self.held_out_moments.mean + small.bias - self.problem.bank.bias
        return _share(
            self.held_out_moments.variances(errors) + offsets**2, self._held_out_variances
        )


def _share(errors: Array, variances: Array) -> float:
    """What is lost in total or by the median filter, whichever is more."""
    live = variances > 0
    if not live.any():
        return 0.0
    return float(max(errors.sum() / variances.sum(), np.median(errors[live] / variances[live])))
