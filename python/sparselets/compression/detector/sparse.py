"""Replaces a detector's parts with sparselets of one size, alone or to propose candidates."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..._core import Precision, exact_cost, rescoring_cost, sparselet_cost
from ..._typing import Array, ImageLike
from ...banks import Bank, SparseletBank
from ...detection.annotation import Annotation
from ...detection.detector import Detector
from ...detection.filters import DetectorBank, Role
from ...detection.results import Detections
from ...detection.search import Proposer, Search, SparseletSettings
from ...evaluation.evaluate import reproduced
from ...learn.problem import Problem
from ...progress import track
from ..sizing import WORTHWHILE, Request, Size, cheapest_within, split, warn
from .biases import BiasShifter
from .patches import bank_samples, class_importance, rows_in
from .retraining import Retrainer, detections_as_objects
from .thresholds import ThresholdMatcher

_POOR = 0.3  # share of the detections
# Margins to try, in standard deviations of a class's score error.
_MARGINS = (1, 1.5, 2, 2.5, 2.75, 3, 3.25, 3.5, 3.75, 4, 4.5, 5, 6, 8)
_SAFE_MARGIN = 4  # where too few detections were seen to trust a smaller one
_SCARCE_MARGIN = 6  # where the images may not stand for others
_ERROR_FLOOR = 0.05  # of a response's spread: proposals are also rounded and move parts less
_IMPORTANCE = -0.7
_COSTED_IMAGES = 12
_RECALIBRATED = ("response", "coarse-to-fine")  # the other methods' papers settle the biases


class _Trial(NamedTuple):
    detector: Detector
    lost: float
    """The share of the held-out detections."""
    kept: bool
    """Whether that is safely within the tolerance."""


class _Reference(NamedTuple):
    thresholds: str
    """Names those of a detector's own to use."""
    detections: list[Detections]
    """The original's, in the held-out images."""


class SparseCompressor:
    """The search is over the size of the costliest bank. Any others follow it."""

    def __init__(
        self,
        original: Detector,
        images: Sequence[ImageLike],
        truths: Sequence[Annotation] | None,
        request: Request,
        scarce: bool,
    ) -> None:
        self.original, self.request, self.scarce = original, request, scarce
        self.grammars = original.grammars
        rows, held_out = split(range(len(images)), request.seed)
        self.training, self.held_out = [images[i] for i in rows], [images[i] for i in held_out]
        self.matcher = ThresholdMatcher(original, self.training)
        labelled = self.training
        if truths is not None:
            # Objects are scarce, so those of all images count.
            others = np.setdiff1d(range(len(images)), rows + held_out)
            rows += np.random.default_rng(request.seed).permutation(others).tolist()
            labelled, self._objects = [images[i] for i in rows], [truths[i] for i in rows]
        role = Role.PART if original.part_banks else Role.ROOT
        self.problems = {
            bank: request.problem(
                bank.bank,
                bank_samples(self.grammars, bank, self.training),
                retrain=Retrainer(original, bank, labelled, self.matcher, lambda: self._objects),
            )
            for bank in original.banks
            if bank.role == role
        }
        self.shifters = {bank: BiasShifter(original, bank, self.training) for bank in self.problems}
        self.main_bank = max(self.problems, key=lambda bank: int(np.prod(bank.bank.shape)))
        self.main = self.problems[self.main_bank]

    def pure(self) -> Detector | None:
        """The papers' form: scores come from the sparselets alone."""
        request = self.request
        if not any(request.size_families(self.main.bank)):
            return None
        self._weigh_classes()
        built: dict[SparseletBank, Detector] = {}

        def loss(bank: SparseletBank) -> float:
            built[bank] = self._without_rescoring(bank)
            lost = self._lost(built[bank], range(len(self.held_out)))
            return sum(lost.values()) / max(self._count, 1) + request.automatic / (self._count + 1)

        found = cheapest_within(request, self.main, loss)
        if not found:
            return None
        bank, lost = found
        fixed = (
            sum(map(len, request.size_families(self.main.bank))) == 1
            and not request.tolerance_given
        )
        if lost > (_POOR if fixed else request.tolerance):
            warn(f"without rescoring, {bank} loses {lost:.0%} of the detections")
        self._warn_if_slower(built[bank].cost())
        return built[bank]

    def proposing(self) -> Detector | None:
        """Sparselets that find candidates for the original filters to score."""
        sizes = self._sizes()
        if not sizes:
            return None
        self._weigh_classes()
        single = len(sizes) == 1 and not self.request.automatic
        best = self._with_margin(sizes[0], np.inf) if single else self._cheapest(sizes)
        if not best:
            return None
        if not best.kept:
            warn(f"even a wide margin loses {best.lost:.1%} of the detections; use more atoms")
        self._warn_if_slower(best.detector.cost() + self._rescoring_cost(best.detector, None))
        return best.detector

    def _cheapest(self, sizes: Sequence[Size]) -> _Trial | None:
        """Larger dictionaries scan slower and rescore less, so walk to the cheapest in all."""
        tried: dict[int, _Trial] = {}
        costs: dict[int, float] = {}

        def total(i: int) -> float:
            if i not in tried:
                tried[i] = self._with_margin(sizes[i], min(costs.values(), default=np.inf))
                costs[i] = self._cost(tried[i].detector) if tried[i].kept else np.inf
            return costs[i]

        at = _middling(self.main.bank, sizes)
        total(at)
        for step in (1, -1):
            while 0 <= at + step < len(sizes):
                if not (step > 0 and total(at) == np.inf) and total(at + step) >= total(at):
                    break
                at += step
        if self.request.automatic and total(at) > WORTHWHILE * self._cost(self.original):
            return None
        return tried[at]

    def _sizes(self) -> list[Size]:
        """Given atoms take a usual share of non-zeros: rough sizes are very slow to check."""
        sizes = self.request.size_families(self.main.bank)[0]
        if self.request.sparsity is not None or self.request.automatic:
            return sizes
        usual = max(sizes[0].n_atoms / 4, 12)
        return [min(sizes, key=lambda size: abs(size.nonzeros - usual))]

    def _warn_if_slower(self, cost: float) -> None:
        if (share := cost / self.original.cost()) > 1:
            warn(f"this is slower than the exact detector: it does {share:.2f} times the work")

    @cached_property
    def _objects(self) -> list[Annotation]:
        """Without labels, the original's detections stand in for them."""
        return detections_as_objects(self.original, self.training)

    @cached_property
    def _count(self) -> int:
        return sum(map(len, self._reference.detections))

    @cached_property
    def _reference(self) -> _Reference:
        for name in ("recall_thresholds", "low_thresholds"):
            results = self.original.detect_many(
                self.held_out, threshold=getattr(self.original, name)
            )
            found = list(track(results, "Detecting", len(self.held_out)))
            if sum(map(len, found)) >= 100:
                break
        return _Reference(name, found)

    def _lost(self, detector: Detector, rows: Sequence[int]) -> dict[int, int]:
        """How many of the original's detections are missing, for each image where any are."""
        thresholds, reference = self._reference
        images = iter([self.held_out[i] for i in rows])
        results = detector.detect_many(images, threshold=getattr(detector, thresholds))
        counts = {
            i: int((reproduced(reference[i], found, 0.5) < 0).sum())
            for i, found in zip(rows, track(results, "Checking", len(rows)), strict=True)
        }
        return {i: count for i, count in counts.items() if count}

    def _cost(self, detector: Detector) -> float:
        """At the low thresholds, which are the costliest in common use."""
        return detector.cost() + self._rescoring_cost(detector, detector.low_thresholds)

    def _rescoring_cost(self, detector: Detector, thresholds: Array | None) -> float:
        results = detector.detect_many(self.held_out[:_COSTED_IMAGES], threshold=thresholds)
        responses = sum(found.profile["responses"] for found in results)
        return responses * rescoring_cost(self.main.bank.shape[1:]) / self._cells

    @cached_property
    def _cells(self) -> float:
        """Of the roots' levels."""
        grammar = next(g for g in self.grammars if rows_in(g, self.main_bank))
        levels = (grammar.pyramid.levels(image) for image in self.held_out[:_COSTED_IMAGES])
        first = grammar.first_octave * grammar.pyramid.levels_per_octave
        return sum(m[..., 0].size for maps in levels for m in maps[first:]) + 1

    def _with_margin(self, size: Size, budget: float) -> _Trial:
        """With the smallest margin that keeps the tolerance, unless that costs over the budget."""
        banks = self._banks(self.request.learn(self.main, size))
        proposing = {}
        variances = np.zeros(len(self.grammars))
        for group, bank in banks.items():
            problem = self.problems[group]
            errors = problem.errors(bank)
            proposing[group] = replace(
                group, bank=bank, original=problem.bank, errors=errors.astype(np.float32)
            )
            by_filter = errors**2 + _ERROR_FLOOR**2 * problem.variances
            variances += [
                by_filter[rows_in(g, group)].sum() / len(g.components) for g in self.grammars
            ]

        rows = [i for i, found in enumerate(self._reference.detections) if len(found)]
        allowed = self.request.tolerance * self._count
        for deviations in (_SCARCE_MARGIN,) if self.scarce else _MARGINS:
            grammars = [
                replace(grammar, search=Search(Proposer.SPARSELET_SCAN, SparseletSettings(margin)))
                for grammar, margin in zip(
                    self.grammars, deviations * np.sqrt(variances), strict=True
                )
            ]
            detector = Detector(grammars).with_banks(proposing)
            counts = self._lost(detector, rows)
            rows, lost = list(counts), sum(counts.values())
            # Other images may lose a standard error more than these.
            kept = lost + np.sqrt(lost) + 1 <= allowed or (not lost and deviations >= _SAFE_MARGIN)
            if kept or (
                deviations >= _SAFE_MARGIN and budget < np.inf and self._cost(detector) > budget
            ):
                break
        return _Trial(detector, lost / max(self._count, 1), bool(kept))

    def _without_rescoring(self, main: SparseletBank) -> Detector:
        changed = {}
        for group, bank in self._banks(main).items():
            if self.request.method in _RECALIBRATED:
                bank = self.shifters[group](bank)
            changed[group] = replace(group, bank=bank)
        return self.matcher.match(self.original.with_banks(changed))

    def _banks(self, main: SparseletBank) -> dict[DetectorBank, SparseletBank]:
        """The other banks keep as much of their variance as the main one, or stay exact."""

        def loss(problem: Problem, bank: SparseletBank) -> float:
            return float((problem.errors(bank) ** 2).sum() / (problem.variances.sum() or 1))

        banks = {self.main_bank: main}
        for i, problem in self.problems.items():
            if i == self.main_bank or (self.request.dictionaries and problem.atoms is None):
                continue
            request = replace(self.request, tolerance=loss(self.main, main))
            if problem.atoms is not None:
                request = replace(request, n_atoms=None)
            elif not request.automatic:
                atoms = min(main.n_atoms, len(problem.bank))
                sparsity = request.sparsity and min(request.sparsity, 1 - 1 / atoms)
                request = replace(request, n_atoms=atoms, sparsity=sparsity)
            if found := cheapest_within(request, problem, partial(loss, problem)):
                banks[i] = found[0]
        return banks

    def _weigh_classes(self) -> None:
        self.main.importance = class_importance(
            self.grammars, self.main_bank, self.main.variances, _IMPORTANCE
        )


def _middling(bank: Bank, sizes: Sequence[Size]) -> int:
    """The number of the size whose scan costs two fifths of the exact one."""
    count, shape = len(bank), bank.shape[1:]
    scans = np.array([sparselet_cost(count, shape, *size, Precision.INT16) for size in sizes])
    return int(np.argmin(np.abs(scans - 0.4 * exact_cost(count, shape))))
