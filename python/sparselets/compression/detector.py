"""Compresses a detector's parts, and chooses the margin with which they propose candidates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from .._core import Precision, exact_cost, sparselet_cost
from .._typing import Array, ImageLike
from ..banks import SparseletBank
from ..detection.detector import Detector
from ..detection.evaluation import Annotation, reproduced
from ..detection.filters import DetectorBank, Role
from ..detection.grammar import Rescoring
from ..detection.results import Detections
from ..learn.problem import Problem
from ..learn.samples import Samples
from ..progress import track
from .observer import Observer
from .patches import rows_in, scanned_levels
from .sizing import WORTHWHILE, Request, Size, cheapest_within, split, warn

TOLERANCE = 0.08

# Margins to try, in standard deviations of a class's score error.
_MARGINS = (1, 1.5, 2, 2.5, 2.75, 3, 3.25, 3.5, 3.75, 4, 4.5, 5, 6, 8)
_SAFE_MARGIN = 4  # where too few detections were seen to trust a smaller one
_ERROR_FLOOR = 0.05  # of a response's spread: proposals are also rounded and move parts less
_IMPORTANCE = -0.7
_COSTED_IMAGES = 12
_RECALIBRATED = ("response", "coarse-to-fine")  # the other methods' papers settle the biases


def compress_detector(
    detector: Detector,
    images: Sequence[ImageLike],
    truths: Sequence[Annotation] | None,
    request: Request,
) -> Detector:
    compressor = DetectorCompressor(detector, images, truths, request)
    result = compressor.proposing() if request.rescore else compressor.pure()
    if result is None:
        warn(
            f"no sparselets that keep {1 - request.tolerance:.1%} of the detections would be "
            f"faster than these {len(compressor.main.bank)} part filters; they stay exact"
        )
    return result or detector


class DetectorCompressor:
    """The search is over the size of the costliest bank. Any others follow it."""

    def __init__(
        self,
        detector: Detector,
        images: Sequence[ImageLike],
        truths: Sequence[Annotation] | None,
        request: Request,
    ) -> None:
        if truths is not None and not all(isinstance(truth, Annotation) for truth in truths):
            raise ValueError("a detector's labels are an Annotation for each image")
        self.original = detector.with_banks(
            {held: DetectorBank(held.role, held.features, held.exact) for held in detector.banks}
        )
        self.grammars = self.original.grammars
        self.request = request
        rows, held = split(range(len(images)), request.seed)
        training, self.held = [images[i] for i in rows], [images[i] for i in held]
        labels = None if truths is None else [truths[r] for r in rows]
        role = Role.PART if detector.part_banks else Role.ROOT
        self.observers = {
            bank: Observer(self.original, bank, training, labels)
            for bank in self.original.banks
            if bank.role == role
        }
        self.problems = {
            bank: request.problem(o.bank, Samples(training, self._levels(bank)), task=o.examples)
            for bank, o in self.observers.items()
        }
        self.main_bank = max(self.problems, key=lambda bank: int(np.prod(bank.bank.shape)))
        self.main = self.problems[self.main_bank]

    def _levels(self, bank: DetectorBank) -> Callable[[ImageLike], list[Array]]:
        return partial(scanned_levels, next(g for g in self.grammars if rows_in(g, bank)), bank)

    def pure(self) -> Detector | None:
        """The papers' form: scores come from the sparselets alone."""
        ladders = self.request.ladders(self.main.bank)
        if not any(ladders):
            return None
        self._weigh_classes()
        if sum(map(len, ladders)) == 1 and not self.request.automatic:
            return self._without_rescoring(self.request.learn(self.main, ladders[0][0]))
        built: dict[SparseletBank, Detector] = {}

        def loss(bank: SparseletBank) -> float:
            built[bank] = self._without_rescoring(bank)
            lost = self._lost(built[bank], range(len(self.held)))
            return (sum(lost.values()) + 1) / (sum(map(len, self._reference[1])) + 1)

        found = cheapest_within(self.request, self.main, loss)
        if found and found[1] > self.request.tolerance:
            warn(f"without rescoring, {found[0]} loses {found[1]:.0%} of the detections")
        return built[found[0]] if found else None

    def proposing(self) -> Detector | None:
        """Larger dictionaries scan slower and rescore less, so walk to the cheapest in all."""
        sizes = self.request.ladders(self.main.bank)[0]
        if not sizes:
            return None
        self._weigh_classes()
        count, shape = len(self.main.bank), self.main.bank.shape[1:]
        scans = [
            sparselet_cost(count, shape, *size, Precision.INT16) + count * 20 for size in sizes
        ]
        exact = exact_cost(count, shape) + count * 35
        tried: dict[int, tuple[float, Detector]] = {}

        def total(i: int) -> float:
            if i not in tried:
                best = min((value for value, _ in tried.values()), default=np.inf)
                detector, kept = self._with_margin(sizes[i], best - scans[i])
                tried[i] = (scans[i] + self._rescoring_cost(detector) if kept else np.inf, detector)
            return tried[i][0]

        at = int(np.argmin(np.abs(np.array(scans) - 0.45 * exact)))
        total(at)
        for step in (1, -1):
            while 0 <= at + step < len(sizes):
                missed = step > 0 and total(at) == np.inf
                if not missed and (scans[at + step] >= total(at) or total(at + step) >= total(at)):
                    break
                at += step
                total(at)
        exact += self._rescoring_cost(self.original)
        if self.request.automatic and total(at) > WORTHWHILE * exact:
            return None
        if total(at) == np.inf:
            warn(
                f"even a wide margin loses more than {self.request.tolerance:.1%} of the detections"
            )
        elif total(at) - scans[at] > 2 * exact:
            warn("at low thresholds this is slower than the exact model; more atoms would help")
        return tried[at][1]

    @cached_property
    def _reference(self) -> tuple[Array, list[Detections]]:
        """The original's detections in the held-out images, and the thresholds that gave them."""
        for thresholds in (self.original.recall_thresholds, self.original.low_thresholds):
            results = self.original.detect_many(self.held, threshold=thresholds)
            found = list(track(results, "Detecting", len(self.held)))
            if sum(map(len, found)) >= 100:
                break
        return thresholds, found

    def _lost(self, detector: Detector, rows: Sequence[int]) -> dict[int, int]:
        """How many of the original's detections are missing, for each image where any are."""
        thresholds, reference = self._reference
        results = detector.detect_many(iter([self.held[i] for i in rows]), threshold=thresholds)
        counts = {
            i: int((reproduced(reference[i], found, 0.5) < 0).sum())
            for i, found in zip(rows, track(results, "Checking", len(rows)), strict=True)
        }
        return {i: count for i, count in counts.items() if count}

    def _rescoring_cost(self, detector: Detector) -> float:
        """Per position, at the low thresholds, which are the dearest in common use."""
        images = self.held[:_COSTED_IMAGES]
        results = detector.detect_many(images, threshold=detector.low_thresholds)
        responses = sum(found.profile["responses"] for found in results)
        return responses * np.prod(self.main.bank.shape[1:]) * 6 / self._positions

    @cached_property
    def _positions(self) -> float:
        levels = (self._levels(self.main_bank)(image) for image in self.held[:_COSTED_IMAGES])
        return sum(m[..., 0].size for maps in levels for m in maps) + 1

    def _with_margin(self, size: Size, budget: float) -> tuple[Detector, bool]:
        """The detector with the smallest margin that keeps the tolerance, and whether one did."""
        banks = self._banks(self.request.learn(self.main, size))
        proposing = {}
        variances = np.zeros(len(self.grammars))
        for held, bank in banks.items():
            problem = self.problems[held]
            errors = problem.errors(bank)
            proposing[held] = replace(
                held, bank=bank, original=problem.bank, errors=errors.astype(np.float32)
            )
            by_filter = errors**2 + _ERROR_FLOOR**2 * problem.variances
            variances += [
                by_filter[rows_in(g, held)].sum() / len(g.components) for g in self.grammars
            ]
        grammars = self.original.with_banks(proposing).grammars

        rows = [i for i, found in enumerate(self._reference[1]) if len(found)]
        allowed = self.request.tolerance * sum(map(len, self._reference[1]))
        for deviations in _MARGINS:
            for grammar, variance in zip(grammars, variances, strict=True):
                grammar.rescoring = Rescoring(margin=deviations * np.sqrt(variance))
            detector = Detector(grammars)
            counts = self._lost(detector, rows)
            rows, lost = list(counts), sum(counts.values())
            # Other images may lose a standard error more than these.
            if lost + np.sqrt(lost) + 1 <= allowed or (not lost and deviations >= _SAFE_MARGIN):
                return detector, True
            if deviations >= _SAFE_MARGIN and self._rescoring_cost(detector) > budget:
                break
        return detector, False

    def _without_rescoring(self, main: SparseletBank) -> Detector:
        changed = {}
        for held, bank in self._banks(main).items():
            shifted = self.request.method in _RECALIBRATED
            changed[held] = replace(
                held, bank=self.observers[held].recalibrate(bank) if shifted else bank
            )
        return self.original.with_banks(changed)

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
        """Classes with small weights have crowded scores, so the same error costs them more."""
        variances = self.main.variances
        importance = np.ones(len(variances))
        for grammar in self.grammars:
            own = rows_in(grammar, self.main_bank)
            if variances[own].any():
                importance[own] = (variances[own].mean() / variances.mean()) ** (_IMPORTANCE / 2)
        self.main.importance = importance
