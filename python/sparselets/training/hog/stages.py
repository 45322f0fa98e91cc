"""Trains one class: roots, then colour, mirror images and parts where they prove useful."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._typing import Array, ImageLike
from ...boxes import overlaps
from ...detection.annotation import Annotation
from ...evaluation.matching import objects_of
from ...learn.svm import Block, fit_svm
from ...progress import bar
from ...text import printable
from ..checkpoints import Trained
from ..folds import Folds, UntrainableError
from ..validation import LOW_THRESHOLD, HeldOut, calibrate, cross_validate, false_alarms
from .alignment import Background
from .examples import LEVELS_PER_OCTAVE, NEGATIVE_BYTES, Negatives, TrainingSet, place_positives
from .layout import Layout, choose_resolution, upright_layout
from .mixture import Component, Mixture
from .objects import Positive, cut_out
from .regression import Regressor, with_regression
from .rotation import rotated_layout


class _Round(NamedTuple):
    share: float
    most: int


_MOST_OBJECTS = 2000
_OVERLAP = 0.7  # of a positive's window with its box
# Each round mines a share of the images, within limits on their number.
_ROOT_ROUNDS = (_Round(0.15, 50), _Round(0.3, 150), _Round(1.0, 400))
_PART_ROUNDS = (_Round(0.1, 80), _Round(0.15, 150), _Round(0.25, 400), _Round(1.0, 4000))
_LEAST_IMAGES = 20
_TURNS = (30, 60, 90)  # flips give the others
_SIZE_ROOM = 1.25  # beyond the sizes that were labelled
_COLOUR_GAIN, _PART_GAIN = 0.5, 1.0  # points of held-out precision
_PART_OBJECTS = 40  # fewer cannot train parts
_GOOD_ENOUGH = 92.0  # precision that parts could hardly raise


@dataclass(frozen=True)
class _Candidate:
    mixture: Mixture
    held_out: HeldOut
    precision: float


class ClassTrainer:
    def __init__(
        self,
        name: str,
        images: Sequence[ImageLike],
        annotations: Sequence[Annotation],
        background: Background,
        rng: np.random.Generator,
    ) -> None:
        self.name, self.images, self.annotations = name, images, annotations
        self.background, self.rng = background, rng
        self.truths = objects_of(annotations, name)
        self.folds = Folds(self.truths, rng)
        boxes = np.concatenate([truth.boxes[~truth.difficult] for truth in self.truths])
        self.resolution = choose_resolution(boxes[:, 2:] - boxes[:, :2])
        sizes = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))
        self.min_size = float(np.quantile(sizes, 0.03)) / _SIZE_ROOM
        self.max_size = float(np.quantile(sizes, 0.99)) * _SIZE_ROOM
        self._order = rng.permutation(len(images))
        self._mined = 0
        self._turns: tuple[float, ...] = ()

    def train(self, rotations: int) -> Trained:
        # An object that is turned takes its background along. A few images may show that
        # background's grain one way only, and any other way would then pass for the object.
        if rotations > 1 and len(self.images) < _LEAST_IMAGES:
            self._turns = _TURNS
        cutouts = cut_out(
            self.images, self._some_objects(), self.resolution.box_cells, rotations > 1
        )
        shared = self.background, self.rng
        if rotations > 1:
            layout = rotated_layout(cutouts, self.resolution, rotations, *shared)
        else:
            layout = upright_layout(cutouts, self.resolution, True, *shared)
        best = self._roots(layout)
        if rotations == 1 and self._confuses_classes(best.held_out):
            # One class may be the mirror image of another, as with arrows.
            one_way = upright_layout(cutouts, self.resolution, False, *shared)
            other = self._roots(one_way)
            if other.precision > best.precision + _PART_GAIN:
                layout, best = one_way, other
        if len(cutouts) >= _PART_OBJECTS and best.precision < _GOOD_ENOUGH:
            other = self._parts(best.mixture, layout.positives)
            if other.precision > best.precision + _PART_GAIN:
                best = other
        return self._finish(best)

    def _some_objects(self) -> list[Annotation]:
        """Those to learn from, if there are more than are needed."""
        share = _MOST_OBJECTS / sum(np.count_nonzero(~truth.difficult) for truth in self.truths)
        return [t[self.rng.random(len(t)) < share] if len(t) else t for t in self.truths]

    def _roots(self, layout: Layout) -> _Candidate:
        components = tuple(map(self._first_root, layout.components, layout.warped))
        mixture, data = self._latent(
            Mixture(components, self.resolution.zoom), layout.positives, _ROOT_ROUNDS
        )
        grey = data.fit(replace(mixture, colour=False))
        with_colour, without = self._validate(data, [mixture, grey], layout.positives)
        return with_colour if with_colour.precision > without.precision + _COLOUR_GAIN else without

    def _parts(self, roots: Mixture, positives: Sequence[Positive]) -> _Candidate:
        start = replace(roots, components=tuple(c.with_parts() for c in roots.components))
        mixture, data = self._latent(start, positives, _PART_ROUNDS)
        return self._validate(data, [mixture], positives)[0]

    def _first_root(self, component: Component, warped: Array) -> Component:
        """Warped objects against random windows."""
        windows = self.background.windows(component.root, 1000, self.rng)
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

    def _latent(
        self, mixture: Mixture, positives: Sequence[Positive], rounds: Sequence[_Round]
    ) -> tuple[Mixture, TrainingSet]:
        """Alternates placing the objects with mining negatives and refitting."""
        capacity = NEGATIVE_BYTES // len(mixture.components)
        negatives = [Negatives(component, capacity) for component in mixture.components]
        data = TrainingSet(
            self.images, self.truths, self.folds, self.min_size, [], negatives, self._turns
        )
        stage = "parts" if mixture.has_parts else "roots"
        for number, plan in enumerate(rounds, 1):
            numbers = self._next_images(plan)
            title = f"{printable(self.name)}: {stage}, round {number} of {len(rounds)}"
            with bar(title, len(positives) + len(numbers)) as advance:
                data.positives = place_positives(mixture, positives, self.folds, _OVERLAP, advance)
                if not any(len(placed.folds) for placed in data.positives):
                    raise UntrainableError("its boxes are too small or too thin to hold a window")
                mixture = data.mine(mixture, numbers, advance)
        return mixture, data

    def _next_images(self, plan: _Round) -> list[int]:
        """Each round goes on through the images where the last one stopped."""
        wanted = np.clip(round(plan.share * len(self.images)), _LEAST_IMAGES, plan.most)
        count = min(int(wanted), len(self.images))
        self._mined += count
        return self._order.take(range(self._mined - count, self._mined), mode="wrap").tolist()

    def _validate(
        self, data: TrainingSet, mixtures: Sequence[Mixture], positives: Sequence[Positive]
    ) -> list[_Candidate]:
        # Regression must learn from windows as loose as the detections that it will meet.
        with bar(f"{printable(self.name)}: boxes", len(positives)) as advance:
            loose = place_positives(mixtures[0], positives, self.folds, 0.5, advance)
        pairs = zip(mixtures[0].components, loose, strict=True)
        regressors = [Regressor(c, placed, all(m.colour for m in mixtures)) for c, placed in pairs]
        tuned = [h.tuned(self.max_size) for h in cross_validate(data, mixtures, regressors)]
        return [
            _Candidate(with_regression(mixture, regressors), held_out, held_out.precision())
            for mixture, held_out in zip(mixtures, tuned, strict=True)
        ]

    def _confuses_classes(self, held_out: HeldOut) -> bool:
        matches = held_out.matches()
        confused = [
            (overlaps(box[None], truth.boxes[~truth.is_class(self.name)]) >= 0.5).any()
            for image, box in false_alarms(matches)
            for truth in [self.annotations[image]]
        ]
        return int(np.count_nonzero(confused)) > 0.2 * matches.objects

    def _finish(self, best: _Candidate) -> Trained:
        matches = best.held_out.matches()
        thresholds = calibrate(matches)
        grammar = best.mixture.grammar(
            self.name,
            LEVELS_PER_OCTAVE,
            threshold=thresholds.default,
            recall_threshold=thresholds.recall,
            low_threshold=LOW_THRESHOLD,
            calibration=thresholds.calibration,
            suppression=best.held_out.suppression,
            min_size=self.min_size,
            max_size=best.held_out.max_size,
        )
        judged = [self.folds.is_tried(i, truth.boxes) for i, truth in enumerate(self.truths)]
        return Trained(
            grammar, matches.images, matches.boxes, matches.scores, np.concatenate(judged)
        )
