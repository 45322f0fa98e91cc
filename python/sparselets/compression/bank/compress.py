"""Compresses a bank, so that it keeps all but the tolerance of its responses' variance.

A bank that keeps its originals rescores with them in `top_k`. Its winners do not depend on the
size, which only sets how much is rescored. So the size is the one that does least work on held-out
maps. If it misses the tolerance, or would correlate no faster, the bank correlates with its
originals.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..._core import exact_cost, proposal_cost
from ..._typing import Array
from ...banks import Bank, SparseletBank
from ...learn.samples import Samples
from ..sizing import WORTHWHILE, Request, Size, warn
from .variance import BankCompressor

TOLERANCE = 0.05
_ROUGHEST = 0.12  # share of the variance; proposals that lose more leave too much to rescore
_MAX_PROPOSAL_COST = 0.7  # share of the exact work that proposals may take
_LEAST_ATOMS = 4
_COSTED_POSITIONS, _COSTED_SIDE = 4000, 224
_IMAGE_CHANNELS = 4  # with more, features are no pixels and are seldom normalised
_USUAL_K = 5


def compress_bank(bank: Bank, samples: Samples, request: Request) -> Bank:
    if not any(request.size_families(bank)) and not (
        request.rescore and _may_pay(bank, _LEAST_ATOMS)
    ):
        warn(f"{len(bank)} filters are too few for sparselets to be faster; they stay exact")
        return bank
    compressor = BankCompressor(bank, samples, request)
    small = compressor.cheapest()
    settled = request.tolerance_given or not (request.automatic and request.rescore)
    if small is not None and settled:
        for complaint in compressor.complaints(small):
            warn(complaint)
        return small.with_originals(bank) if request.rescore else small
    best = _least_work(compressor, small) if request.rescore else None
    if best is None:
        warn(compressor.why_exact())
    return best or bank


def _may_pay(bank: Bank, n_atoms: int) -> bool:
    proposing = exact_cost(n_atoms, bank.shape[1:]) + proposal_cost(len(bank), n_atoms)
    return n_atoms < len(bank) and proposing < _MAX_PROPOSAL_COST * exact_cost(
        len(bank), bank.shape[1:]
    )


def _least_work(compressor: BankCompressor, first: SparseletBank | None) -> SparseletBank | None:
    """Among `first`, which correlates fastest, and dense mixes, which propose best."""
    maps = _costed_maps(compressor)
    best, least = (None, WORTHWHILE) if first is None else _judged(compressor, first, maps)
    previous = math.inf
    for small in _dense_mixes(compressor):
        candidate, work = _judged(compressor, small, maps)
        if work < least:
            best, least = candidate, work
        # Until the proposals are good enough to use, their work says nothing of larger sizes.
        if previous < min(work, WORTHWHILE):
            break
        previous = work
    return best


def _dense_mixes(compressor: BankCompressor) -> Iterator[SparseletBank]:
    """In rising size."""
    problem, request = compressor.problem, compressor.request
    n_atoms = max(compressor.least_atoms(_ROUGHEST), _LEAST_ATOMS)
    most = problem.filters.shape[1] if request.method == "response" else 0
    while n_atoms <= most and _may_pay(problem.bank, n_atoms):
        yield request.learn(problem, Size(n_atoms, n_atoms))
        n_atoms = math.ceil(n_atoms * (1.2 if n_atoms > 100 else 1.4))


def _costed_maps(compressor: BankCompressor) -> list[Array]:
    """Enough held-out positions for a call's fixed work not to count."""
    (_, rows, cols, _), maps, positions = compressor.problem.bank.shape, [], 0
    for item in compressor.held_out.items:
        maps.append(compressor.held_out.maps(item)[0][: rows + _COSTED_SIDE, : cols + _COSTED_SIDE])
        positions += max(len(maps[-1]) - rows + 1, 0) * max(maps[-1].shape[1] - cols + 1, 0)
        if positions >= _COSTED_POSITIONS:
            break
    return maps


def _judged(
    compressor: BankCompressor, small: SparseletBank, maps: list[Array]
) -> tuple[SparseletBank, float]:
    """The bank with its originals, and the share of the exact work that its `top_k` does."""
    correlating = compressor.request.scan_share(small)
    usable = correlating < 1 and compressor.loss(small) <= compressor.request.tolerance
    bank = small.with_originals(compressor.problem.bank, scans_originals=not usable)
    ways = (False, True) if bank.shape[3] <= _IMAGE_CHANNELS else (False,)
    shares = [bank._top_k(maps, min(_USUAL_K, len(bank)), 0, normalize)[1] for normalize in ways]
    # A bank that only correlates faster is worth having too.
    return bank, float(np.mean(shares) - usable * 0.25 * (1 - correlating))
