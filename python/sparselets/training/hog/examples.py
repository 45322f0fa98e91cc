"""The examples that the SVM learns from, and the searches that find them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..._typing import Array, ImageLike
from ...boxes import coverage
from ...detection.annotation import Annotation
from ...detection.calibration import ScoreRange
from ...detection.detector import Detector
from ...detection.grammar import Suppression
from ...detection.results import Derivations
from ...learn.svm import Block, fit_svm
from ...runtime import thread_map
from ..blanks import Blank
from ..folds import Folds
from ..pictures import map_numbered
from ..placing import best_window
from .mixture import Component, Example, Mixture
from .negatives import BLANK, EASY, Negatives
from .objects import Positive

LEVELS_PER_OCTAVE = 8
SCORES = ScoreRange(low=-1.1, high=1.0)  # the SVM's margins

_NEGATIVE_BYTES = 600 << 20
_C = 0.003
_POSITIVE_WEIGHT, _LEAST_POSITIVE_TOTAL = 2.0, 300.0
_MINING_LEVELS = 4
_MARGIN = -1.0
_NEAR_OBJECT = 0.4  # overlap from which a window is not a negative
_BLANK_WEIGHT = 5.0  # one such window stands for a whole picture of them
_PER_BLANK = 4
_MANY, _MANY_FOR_PARTS = 0.15, 0.5  # new negatives for each old one, that are worth a refit
_ENOUGH = 800  # negatives of a component, to outweigh its positives
_LEAST_SHARE = 15  # of an image's negatives, for a component
_LOOSE = Suppression(overlap=0.5, covered=1.0)


class Placed(NamedTuple):
    """A component's positives, each at its best window."""

    vectors: Array
    weights: Array
    folds: Array
    offsets: Array
    shifts: Array
    """From the window to the object's box, in window sides."""


def place_positives(
    mixture: Mixture,
    positives: Sequence[Positive],
    folds: Folds,
    overlap: float,
    advance: Callable[[], None],
) -> list[Placed]:
    """The latent step. An object on which no window has that overlap takes the best at one half."""
    models: dict[int | None, Mixture] = {
        known: mixture if known is None else mixture.only(known)
        for known in {positive.component for positive in positives}
    }
    detectors = {k: Detector([m.grammar("", LEVELS_PER_OCTAVE)]) for k, m in models.items()}

    def place(positive: Positive) -> tuple[Example, Array] | None:
        known = positive.component
        box = positive.box
        size = np.sqrt((box[2:] - box[:2]).prod())
        # The window of an object that the image cuts off may be larger than its box.
        cut_off = min(*box[:2], *(positive.pixels.shape[1::-1] - box[2:])) < 0.1 * size
        larger = 1.5 if cut_off else 1
        for least in sorted({overlap, 0.5}, reverse=True):
            found = best_window(detectors[known], positive.pixels, box, least, larger=larger)
            for example in models[known].examples(found):
                shifts = (box - example.box) / np.tile(example.box[2:] - example.box[:2], 2)
                component = example.component if known is None else known
                return example._replace(component=component), example.view.shifts(shifts)
        return None

    rows: list[list[tuple[Array, float, int, Array, Array]]] = [[] for _ in mixture.components]
    for positive, result in zip(positives, thread_map(place, positives), strict=True):
        advance()
        if result:
            example, shifts = result
            fold = folds.of(positive.cutout.image, positive.cutout.source_box[None])[0]
            rows[example.component].append(
                (example.vector, positive.weight, fold, example.offsets, shifts)
            )
    return [
        Placed(*map(np.array, zip(*own, strict=True))) if own else _nothing_placed(component)
        for own, component in zip(rows, mixture.components, strict=True)
    ]


def _nothing_placed(component: Component) -> Placed:
    offsets = np.empty((0, 1 + len(component.anchors), 2))
    vectors = np.empty((0, component.size), np.float32)
    return Placed(vectors, np.empty(0), np.empty(0, int), offsets, np.empty((0, 4)))


class Backgrounds(NamedTuple):
    """Where a class's negatives are looked for."""

    images: Sequence[ImageLike]
    truths: Sequence[Annotation]
    folds: Folds
    blanks: Sequence[Blank]
    turns: tuple[float, ...]
    """Degrees by which each image is also turned."""


class Examples:
    """Those that have been found for one form of the model, by component."""

    def __init__(self, mixture: Mixture, backgrounds: Backgrounds) -> None:
        capacity = _NEGATIVE_BYTES // len(mixture.components)
        self.backgrounds = backgrounds
        self.positives: list[Placed] = []
        self.negatives = [Negatives(component, capacity) for component in mixture.components]

    def fit(self, mixture: Mixture, without: int | None = None) -> Mixture:
        """The SVM of each component, on all folds or `without` one."""
        objects = sum(placed.weights.sum() for placed in self.positives)
        weight = max(_POSITIVE_WEIGHT, _LEAST_POSITIVE_TOTAL / objects)
        most_views = max(len(c.views) for c in mixture.components)

        def solve(i: int) -> Component:
            component = mixture.components[i]
            placed, negatives = self.positives[i], self.negatives[i]
            costs = _C * weight * placed.weights * (placed.folds != without)
            # A component with fewer views meets fewer negatives.
            against = _C * most_views / len(component.views) * (negatives.folds != without)
            against[negatives.folds == BLANK] *= _BLANK_WEIGHT
            if not costs.any():
                return replace(component, weights=component.prior(False).centre, bias=-10.0)
            if not against.any():
                return component
            blocks = Block(placed.vectors, 1, costs), Block(negatives.vectors, -1, against)
            prior = component.prior(mixture.colour)
            weights, bias = fit_svm(blocks, prior, component.weights, component.bias)
            return replace(component, weights=weights, bias=bias)

        return replace(mixture, components=tuple(thread_map(solve, range(len(mixture.components)))))

    def losses(self, mixture: Mixture) -> Array:
        """For each image, how far its negatives lie beyond the margin, all together."""
        total = np.zeros(len(self.backgrounds.images))
        for negatives, component in zip(self.negatives, mixture.components, strict=True):
            real = negatives.folds != BLANK
            losses = (negatives.scores(component)[real] - _MARGIN).clip(0)
            total += np.bincount(negatives.images[real], losses, len(total))
        return total

    def mine(
        self,
        mixture: Mixture,
        numbers: Sequence[int],
        searcher_for: Callable[[Mixture], Detector],
        advance: Callable[[], None],
        refit_once: bool = False,
    ) -> Mixture:
        """Looks for hard negatives in these images, and refits whenever there are many new ones."""
        share = int(np.clip(4000 // len(numbers), 40, 500))
        batch, searcher = 4, None
        done = 0
        while done < len(numbers):
            searcher, some = searcher or searcher_for(mixture), numbers[done : done + batch]
            # With few negatives, a fit passes nearly every window, and searches become slow.
            lacking = sum(max(_ENOUGH - len(n.folds) - n.waiting, 0) for n in self.negatives)
            limit = share if refit_once else max(share, lacking // len(some))
            search = partial(self._search, mixture, searcher, limit)
            results = map_numbered(search, self.backgrounds.images, some)
            for number, (examples, folds) in zip(some, results, strict=True):
                advance()
                self._add(examples, folds, number)
            done += batch
            if done >= len(numbers):
                self._mine_blanks(mixture)
            batch = min(2 * batch, 32)
            held = sum(len(negatives.folds) for negatives in self.negatives)
            waiting = sum(negatives.waiting for negatives in self.negatives)
            many = max(held * (_MANY_FOR_PARTS if mixture.has_parts else _MANY), 300)
            due = waiting > many or any(n.waiting > n.most_waiting for n in self.negatives)
            if (due and not refit_once) or done >= len(numbers):
                for negatives, component in zip(self.negatives, mixture.components, strict=True):
                    negatives.settle(component)
                mixture, searcher = self.fit(mixture), None
        return mixture

    def _add(self, examples: Iterable[Example], folds: Iterable[int], image: int) -> None:
        for example, fold in zip(examples, folds, strict=True):
            self.negatives[example.component].add(example.vector, fold, image)

    def _mine_blanks(self, mixture: Mixture) -> None:
        searcher = mining_detector(mixture, min_size=0)

        def search(blank: Blank) -> list[Example]:
            limit = _PER_BLANK if blank.content is None else 10 * _PER_BLANK
            found = _hardest(searcher, blank.pixels, EASY, limit)
            return list(compress(mixture.examples(found), blank.is_empty(found.boxes)))

        for examples in thread_map(search, self.backgrounds.blanks):
            self._add(examples, [BLANK] * len(examples), BLANK)

    def _search(
        self, mixture: Mixture, searcher: Detector, limit: int, number: int, pixels: Array
    ) -> tuple[list[Example], list[int]]:
        """An image's negatives, and their folds."""
        truth = self.backgrounds.truths[number]
        # With no negative at all, a fit would have nothing to push against.
        starved = not all((negatives.folds != BLANK).any() for negatives in self.negatives)
        threshold = _MARGIN - 0.3 * starved
        found = _hardest(
            searcher, pixels, threshold, limit, avoid=truth.boxes, overlap=_NEAR_OBJECT
        )
        clear = coverage(found.boxes, truth.boxes[truth.crowd]).max(axis=1, initial=0) < 0.5
        examples, places = list(compress(mixture.examples(found), clear)), [found.boxes[clear]]
        for angle in self.backgrounds.turns:
            picture = _turn(pixels, angle)
            found = _hardest(searcher, picture, _MARGIN, limit)
            size = np.array(pixels.shape[1::-1])
            centres = _turned_back(found.boxes, angle, picture.shape[1::-1]) + size / 2
            spots = np.hstack([centres - 0.5, centres + 0.5])
            clear = ~coverage(spots, truth.boxes).any(axis=1)
            clear &= ((centres > 0) & (centres < size)).all(axis=1)
            examples += compress(mixture.examples(found), clear)
            places.append(spots[clear])
        return examples, self.backgrounds.folds.of(number, np.concatenate(places)).tolist()


def mining_detector(mixture: Mixture, min_size: float) -> Detector:
    """Without parts, each component is a class of its own, with its own share of the negatives.

    Otherwise the worst one would take them all, and the others would be the worst in their turn.
    """
    fields = {"suppression": _LOOSE, "min_size": min_size, "low_threshold": _MARGIN}
    fields["padding"] = mixture.padding
    apart = [replace(mixture, components=(component,)) for component in mixture.components]
    models = [mixture] if mixture.has_parts else apart
    return Detector([m.grammar(str(i), _MINING_LEVELS, **fields) for i, m in enumerate(models)])


def _hardest(
    searcher: Detector, pixels: Array, threshold: float, limit: int, **options: Any
) -> Derivations:
    each = max(limit // len(searcher.classes), min(limit, _LEAST_SHARE))
    return searcher.search(
        pixels, threshold, regress=False, limit=each, with_features=True, **options
    )


def _turned_back(boxes: Array, angle: float, size: Sequence[int]) -> Array:
    """The centres of boxes in a turned picture of this size, from the centre of the upright one."""
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    return (boxes[:, :2] + boxes[:, 2:] - size) / 2 @ [[cos, sin], [-sin, cos]]


def _turn(pixels: Array, angle: float) -> Array:
    """Anticlockwise, on a ground of the mean colour."""
    ground = tuple(pixels.mean(axis=(0, 1)).astype(int).tolist())
    picture = Image.fromarray(pixels)
    return np.asarray(picture.rotate(angle, Image.Resampling.BICUBIC, True, fillcolor=ground))
