"""Trains one class: roots, then colour, mirror images and parts where they prove useful."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ...boxes import areas
from ...compression.detector.nested import with_atoms_of
from ...detection.annotation import Annotation
from ...detection.detector import Detector
from ...detection.grammar import SizePenalty
from ...detection.matching import objects_of
from ...detection.results import Detections
from ...images import spread
from ...learn.svm import Block, fit_svm
from ...progress import bar
from ...text import printable
from ..advice import confusions
from ..checkpoints import Trained
from ..data import TrainingData, UntrainableError
from ..validation import (
    LOOSE,
    HeldOut,
    calibrated,
    detect_held_out,
    labelled_sizes,
    usual_sizes,
    with_weights_of,
)
from .examples import (
    LEVELS_PER_OCTAVE,
    SCORES,
    Backgrounds,
    Examples,
    mining_detector,
    place_positives,
)
from .layout import Layout, blanks_for, choose_resolution, upright_layout
from .mixture import Component, Mixture
from .objects import Positive, cut_out
from .regression import Regressor, with_regression
from .rotation import rotated_layout
from .rounds import LEAST_IMAGES, MiningOrder, Round
from .sparselets import for_mining
from .typical import TypicalWindows

_JUDGING_LEVELS = 4  # in an octave
# Small windows are many and small objects few, so a window under the smallest tenth of the objects
# must score more.
_SMALL_SHARE, _SIZE_PENALTY = 0.1, 0.3
_MOST_OBJECTS = 2000
_OVERLAP = 0.7  # of a positive's window with its box
_FIRST_ROUNDS, _LAST_ROUNDS = (Round(0.15, 50), Round(0.3, 150)), (Round(1.0, 400),)
# New parts first learn from all that the roots take for an object. Refitted after a few images, the
# model would pass nearly every window of the next ones.
_FIRST_PART_ROUNDS = (Round(0.3, 150, refit_once=True), Round(0.15, 150))
_LAST_PART_ROUNDS = (Round(0.25, 400), Round(1.0, 4000))
_FIRST_POSITIVES = 200  # for each component, in the first rounds
_SHORT_ROUND = 250  # images
_TURNS = (30, 60, 90)  # flips give the others
_COLOUR_GAIN, _PART_GAIN = 0.5, 1.0  # points of held-out precision
_PART_OBJECTS = 40  # fewer cannot train parts
_GOOD_ENOUGH = 92.0  # precision that parts could hardly raise


class _Fit(NamedTuple):
    """A model in training, and what it has learnt from."""

    mixture: Mixture
    examples: Examples
    positives: Sequence[Positive]
    compressed: Detector | None = None
    """An earlier state of the model, whose atoms and operating points speed up searches."""


@dataclass(frozen=True)
class _Candidate:
    mixture: Mixture
    without: list[Mixture]
    """Refitted without each of the first folds."""
    held_out: HeldOut
    precision: float


class ClassTrainer:
    """Making one trains the first stage: roots, on part of the objects and of the images."""

    def __init__(
        self, name: str, data: TrainingData, rotations: int, typical_windows: TypicalWindows
    ) -> None:
        self.name, self.data, self.rotations = name, data, rotations
        self.typical_windows, self.rng = typical_windows, data.rng(name)
        self.boxes = data.boxes(name)
        self.resolution = choose_resolution(self.boxes, data.largest_zoom)
        small = float(np.sqrt(np.quantile(areas(self.boxes), _SMALL_SHARE)))
        self._size_penalty = SizePenalty(small, _SIZE_PENALTY)
        self.backgrounds = self._backgrounds()
        self._order = MiningOrder(self.backgrounds.truths, self.rng)
        self.cutouts = cut_out(
            data.images, self._some_objects(), self.resolution.box_cells, rotations > 1
        )
        self._first = self._first_stage(self._layout(mirror=True))

    def preview(self) -> float:
        """The held-out precision of the first stage."""
        mixture = self._first.mixture
        few = _some_positives(self._first.positives, len(mixture.components))
        return self._validate(self._first._replace(positives=few), [mixture], True).precision

    def train(self) -> Trained:
        """Goes on from the first stage, which it uses up."""
        positives, best = self._first.positives, self._roots(self._first)
        del self._first
        if self.rotations == 1 and self._confuses_classes(best.held_out):
            # One class may be the mirror image of another, as with arrows.
            one_way = self._layout(mirror=False)
            other = self._roots(self._first_stage(one_way))
            if other.precision > best.precision + _PART_GAIN:
                positives, best = one_way.positives, other
        if len(self.cutouts) >= _PART_OBJECTS and best.precision < _GOOD_ENOUGH:
            other = self._parts(best.mixture, positives)
            if other.precision > best.precision + _PART_GAIN:
                best = other
        return self._finish(best)

    def _backgrounds(self) -> Backgrounds:
        data = self.data
        # An object that is turned takes its background along. A few images may show that
        # background's grain one way only, and any other way would then pass for the object.
        turned = self.rotations > 1 and len(data.images) < LEAST_IMAGES
        return Backgrounds(
            data.images,
            objects_of(data.annotations, self.name),
            data.folds,
            blanks_for(data, self.name),
            _TURNS if turned else (),
        )

    def _some_objects(self) -> list[Annotation]:
        """Those to learn from, if there are more than are needed."""
        share = _MOST_OBJECTS / len(self.boxes)
        return [
            t[self.rng.random(len(t)) < share] if len(t) else t for t in self.backgrounds.truths
        ]

    def _layout(self, mirror: bool) -> Layout:
        shared = self.typical_windows, self.rng
        if self.rotations > 1:
            return rotated_layout(self.cutouts, self.resolution, self.rotations, *shared)
        return upright_layout(self.cutouts, self.resolution, mirror, *shared)

    def _first_stage(self, layout: Layout) -> _Fit:
        components = tuple(map(self._first_root, layout.components, layout.warped))
        mixture = Mixture(components, self.resolution.zoom * self.resolution.room)
        few = _some_positives(layout.positives, len(components))
        start = _Fit(mixture, Examples(mixture, self.backgrounds), few)
        return self._latent(start, _FIRST_ROUNDS, "first roots")._replace(
            positives=layout.positives
        )

    def _roots(self, first: _Fit) -> _Candidate:
        fit = self._latent(first, _LAST_ROUNDS, "roots")
        if not self._order.easy:
            self._order.drop_easy(fit.examples.losses(fit.mixture))
        grey = fit.examples.fit(replace(fit.mixture, colour=False))
        return self._validate(fit, [fit.mixture, grey])

    def _parts(self, roots: Mixture, positives: Sequence[Positive]) -> _Candidate:
        mixture = replace(roots, components=tuple(c.with_parts() for c in roots.components))
        few = _some_positives(positives, len(mixture.components))
        start = _Fit(mixture, Examples(mixture, self.backgrounds), few)
        first = self._latent(start, _FIRST_PART_ROUNDS, "first parts")
        fit = self._latent(first._replace(positives=positives), _LAST_PART_ROUNDS, "parts")
        return self._validate(fit, [fit.mixture])

    def _first_root(self, component: Component, warped: Array) -> Component:
        """Warped objects against random windows."""
        windows = self.typical_windows.sample(component.root, 1000, self.rng)
        blocks = [
            Block(
                np.pad(cells.reshape(len(cells), -1), [(0, 0), (0, 1)]),
                sign,
                np.full(len(cells), total / len(cells)),
            )
            for cells, sign, total in ((warped, 1, 1.0), (windows, -1, 30.0))
        ]
        weights, bias = fit_svm(blocks, component.prior(False), np.zeros(component.size), 0.0)
        return replace(component, weights=weights, bias=bias)

    def _latent(self, start: _Fit, rounds: Sequence[Round], stage: str) -> _Fit:
        """Alternates placing the objects with mining negatives and refitting."""
        mixture, examples, positives, compressed = start
        for number, plan in enumerate(rounds, 1):
            numbers = self._order.take(plan)
            # Small windows cost most, so the long rounds keep to the sizes that were labelled.
            sizes = (usual_sizes if len(numbers) <= _SHORT_ROUND else labelled_sizes)(self.boxes)
            title = f"{printable(self.name)}: {stage}, round {number} of {len(rounds)}"
            with bar(title, len(positives) + len(numbers)) as advance:
                placed = place_positives(mixture, positives, self.data.folds, _OVERLAP, advance)
                if not any(len(own.folds) for own in placed):
                    raise UntrainableError("its boxes are too small or too thin to hold a window")
                examples.positives = placed
                if mixture.has_parts:
                    images = [self.data.images[i] for i in numbers]
                    detector = mining_detector(mixture, sizes.least)
                    compressed = for_mining(detector, self.typical_windows, images) or compressed
                searcher_for = partial(_searcher, compressed, sizes.least)
                mixture = examples.mine(mixture, numbers, searcher_for, advance, plan.refit_once)
        return _Fit(mixture, examples, positives, compressed)

    def _validate(
        self, fit: _Fit, mixtures: Sequence[Mixture], preview: bool = False
    ) -> _Candidate:
        """The last of these mixtures, unless the first is clearly better on held-out images."""
        folds = self.data.folds
        # Regression must learn from windows as loose as the detections that it will meet.
        with bar(f"{printable(self.name)}: boxes", len(fit.positives)) as advance:
            loose = place_positives(fit.mixture, fit.positives, folds, 0.5, advance)
        pairs = zip(fit.mixture.components, loose, strict=True)
        regressors = [Regressor(c, placed, all(m.colour for m in mixtures)) for c, placed in pairs]

        def refitted(mixture: Mixture, numbers: range) -> list[Mixture]:
            return [with_regression(fit.examples.fit(mixture, i), regressors, i) for i in numbers]

        own = folds.needed([self.name])
        fits = [refitted(mixture, range(own)) for mixture in mixtures]
        # A preview competes with other features, but these models only with each other.
        found = self._held_out(
            fits, fit.compressed, LEVELS_PER_OCTAVE if preview else _JUDGING_LEVELS
        )
        tuned = [held_out.tuned(labelled_sizes(self.boxes)) for held_out in found]
        precisions = [held_out.precision() for held_out in tuned]
        best = 0 if precisions[0] > precisions[-1] + _COLOUR_GAIN else -1
        # The report runs all classes on the folds that the rarest one needs.
        further = range(own, own if preview else folds.needed(folds.objects))
        without = fits[best] + refitted(mixtures[best], further)
        mixture = with_regression(mixtures[best], regressors)
        return _Candidate(mixture, without, tuned[best], precisions[best])

    def _held_out(
        self, fits: Sequence[Sequence[Mixture]], compressed: Detector | None, levels: int
    ) -> list[HeldOut]:
        """For each model, given as its refits without each fold. One pass serves them all."""
        least = usual_sizes(self.boxes).least
        fields = {"suppression": LOOSE, "min_size": least, "size_penalty": self._size_penalty}
        detectors = [
            Detector([m.grammar(str(i), levels, **fields) for i, m in enumerate(own)])
            for own in zip(*fits, strict=True)
        ]
        if compressed:
            detectors = [with_atoms_of(compressed, detector) for detector in detectors]

        limits = [60 + 10 * len(truth) for truth in self.backgrounds.truths]

        def detect(fold: int, number: int, pixels: Array) -> Detections:
            found = detectors[fold].search(pixels, SCORES.low, limit=limits[number])
            return Detections(found.boxes, found.scores, found.classes)

        found = detect_held_out(self.data, len(detectors), detect, self._order.easy)
        return [
            HeldOut.of_class(self.data, self.name, found, len(detectors), label)
            for label in detectors[0].classes
        ]

    def _confuses_classes(self, held_out: HeldOut) -> bool:
        """Among the detections that rank as high as its own objects should."""
        matches = held_out.matches()
        threshold = matches.scores[matches.objects :].max(initial=-np.inf)
        taken = confusions(self.data.annotations, self.name, matches, threshold)
        return len(taken) > 0.2 * matches.objects

    def _finish(self, best: _Candidate) -> Trained:
        """Its thresholds are rough, since the easy images were not searched."""
        held_out, models = best.held_out, [best.mixture, *best.without]
        if held_out.sizes.least > usual_sizes(self.boxes).least:
            # With no smaller objects to find, the room for them would only cost time.
            models = [replace(mixture, zoom=self.resolution.zoom) for mixture in models]
        grammar = models[0].grammar(self.name, LEVELS_PER_OCTAVE, size_penalty=self._size_penalty)
        grammar = calibrated(
            held_out.limited(grammar), held_out.matches(), SCORES, self.backgrounds.blanks
        )
        without = (mixture.grammar(self.name, LEVELS_PER_OCTAVE) for mixture in models[1:])
        return Trained(
            Detector([grammar]), [Detector([with_weights_of(grammar, g)]) for g in without]
        )


def _searcher(compressed: Detector | None, min_size: float, mixture: Mixture) -> Detector:
    detector = mining_detector(mixture, min_size)
    return with_atoms_of(compressed, detector) if compressed else detector


def _some_positives(positives: Sequence[Positive], components: int) -> list[Positive]:
    """An even sample, which weighs about as much as all of them."""
    some = spread(positives, _FIRST_POSITIVES * components)
    return [own._replace(weight=own.weight * len(positives) / len(some)) for own in some]
