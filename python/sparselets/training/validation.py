"""One class's detections in held-out images, and the settings that are chosen by them."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._typing import Array
from ..boxes import areas
from ..detection.annotation import Annotation
from ..detection.calibration import ScoreRange, fit_thresholds
from ..detection.grammar import ANY_SIZE, Grammar, Suppression
from ..detection.matching import HIT, IGNORED, Curve, Matches, match_boxes, objects_of
from ..detection.results import Detections
from ..detection.suppression import suppress
from ..progress import track
from .blanks import Blank, highest_blank_score
from .data import TrainingData

LOOSE = Suppression(overlap=0.6, covered=1.0)
"""For the detections that `HeldOut` is given, so that it can try stricter rules."""

# The first is the usual one, which another must beat.
_SUPPRESSIONS = (
    Suppression(0.3, 0.6, 1.0),
    Suppression(0.3, 0.6, 0.6),
    Suppression(0.15, 0.4, 0.6),
    Suppression(0.3, 1.0, 1.0),
    Suppression(0.45, 0.8, 1.0),
)
_CLEAR_GAIN = 0.3  # points of precision by which a rule must beat the usual one
# A limit on the size must gain more, since it loses objects that are nearer or further than these.
_MAX_SIZE_GAIN, _MIN_SIZE_GAIN = 1.0, 1.5
_ROOM_ABOVE, _ROOM_BELOW, _USUAL_ROOM_BELOW = 1.25, 1.1, 1.75  # beyond the labelled sizes
_ABOVE_BLANKS = 0.05  # of the range of scores


class Sizes(NamedTuple):
    """Limits on the square root of a window's area, in pixels."""

    least: float = 0.0
    most: float = ANY_SIZE

    def __str__(self) -> str:
        if self.most < ANY_SIZE:
            return f"{self.least:.0f} to {self.most:.0f} pixels"
        return f"{self.least:.0f} pixels and up"


def labelled_sizes(boxes: Array) -> Sizes:
    """Those of all but the odd box, with a little room."""
    least, most = np.quantile(np.sqrt(areas(boxes)), [0.03, 0.99]).tolist()
    return Sizes(least / _ROOM_BELOW, most * _ROOM_ABOVE)


def usual_sizes(boxes: Array) -> Sizes:
    """Those that a class looks for, unless held-out images show tighter limits to be better."""
    return Sizes(labelled_sizes(boxes).least * _ROOM_BELOW / _USUAL_ROOM_BELOW)


def area(curve: Curve) -> float:
    """Under precision against recall. It is steadier than the 11 points of AP."""
    return float(np.diff(curve.recall, prepend=0) @ curve.precision / 100)


def held_out_objects(data: TrainingData, folds: int) -> list[Annotation]:
    """Each image's objects that lie in the first `folds` folds."""
    return [t[data.folds.of(i, t.boxes) < folds] for i, t in enumerate(data.annotations)]


def detect_held_out(
    data: TrainingData,
    folds: int,
    detect: Callable[[int, int, Array], Detections],
    skipped: Container[int] = (),
) -> list[Detections]:
    """Each image's detections in the first `folds` folds, best first.

    `detect(fold, number, pixels)` searches an image with a model that did not learn from the fold.
    It may be sent to a cluster, with all that it refers to.
    """
    numbers = [(f, i) for f in range(folds) for i in data.folds.images(f) if i not in skipped]

    def search(task: int, pixels: Array) -> Detections:
        fold, number = numbers[task]
        found = detect(fold, number, pixels)
        return found[data.folds.of(number, found.boxes) == fold]

    results = [Detections([], [], [])] * len(data.images)
    searches = track(data.map(search, [i for _, i in numbers]), "Validating", len(numbers))
    for (_, number), found in zip(numbers, searches, strict=True):
        boxes, scores, labels = (
            np.concatenate([getattr(own, column) for own in (results[number], found)])
            for column in ("boxes", "scores", "labels")
        )
        results[number] = Detections(boxes, scores, labels)[np.argsort(-scores, kind="stable")]
    return results


class Found(NamedTuple):
    """In one image, best first."""

    boxes: Array
    scores: Array
    sizes: Array
    """Those that the boxes would have if the image did not cut them off, as far as is known."""

    @classmethod
    def among(cls, found: Detections, label: str, image_size: Array) -> Self:
        boxes, scores = found.boxes[found.labels == label], found.scores[found.labels == label]
        cut_off = ((boxes[:, :2] < 1) | (boxes[:, 2:] > image_size - 1)).any(axis=1)
        longest = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
        return cls(boxes, scores, np.where(cut_off, longest, np.sqrt(areas(boxes))))


@dataclass(frozen=True)
class HeldOut:
    """For each image: detections by a model that did not learn from it, and the objects."""

    found: list[Found]
    truths: list[Annotation]
    sizes: Sizes
    suppression: Suppression = _SUPPRESSIONS[0]

    @classmethod
    def of_class(
        cls, data: TrainingData, name: str, found: Sequence[Detections], folds: int, label: str = ""
    ) -> Self:
        """From what `detect_held_out` gives, in which the class has this label or its name."""
        pairs = zip(found, data.sizes, strict=True)
        return cls(
            [Found.among(own, label or name, size) for own, size in pairs],
            objects_of(held_out_objects(data, folds), name),
            usual_sizes(data.boxes(name)),
        )

    def matches(self) -> Matches:
        kept = []
        for boxes, scores, sizes in self.found:
            rows = np.flatnonzero((self.sizes.least <= sizes) & (sizes <= self.sizes.most))
            rows = rows[suppress(boxes[rows], scores[rows], self.suppression)[0]]
            kept.append(Found(boxes[rows], scores[rows], sizes[rows]))
        return match_boxes([own.boxes for own in kept], [own.scores for own in kept], self.truths)

    def precision(self) -> float:
        return area(self.matches().curve)

    def tuned(self, tight: Sizes) -> Self:
        """With the best suppression, and then the best sizes."""
        options = [replace(self, suppression=suppression) for suppression in _SUPPRESSIONS]
        scores = [o.precision() + _CLEAR_GAIN * (o is options[0]) for o in options]
        return options[int(np.argmax(scores))].with_best_sizes(tight)

    def with_best_sizes(self, tight: Sizes) -> Self:
        """With each of these limits on the size if it clearly helps."""
        best = self
        for limit, gain in (("most", _MAX_SIZE_GAIN), ("least", _MIN_SIZE_GAIN)):
            limited = replace(best, sizes=best.sizes._replace(**{limit: getattr(tight, limit)}))
            if limited.precision() > best.precision() + gain:
                best = limited
        return best

    def limited(self, grammar: Grammar) -> Grammar:
        """With this suppression and these sizes."""
        least, most = self.sizes
        return replace(grammar, suppression=self.suppression, min_size=least, max_size=most)


def calibrated(
    grammar: Grammar, matches: Matches, usual: ScoreRange, blanks: Sequence[Blank]
) -> Grammar:
    """With probabilities and thresholds from held-out matches. By default no blank passes."""
    counted = matches.outcomes != IGNORED
    hits = matches.outcomes[counted] == HIT
    fitted = fit_thresholds(matches.scores[counted], hits, matches.objects, usual)
    grammar = replace(grammar, low_threshold=usual.low, calibration=fitted.calibration)
    floor = highest_blank_score(grammar, blanks) + _ABOVE_BLANKS * (usual.high - usual.low)
    return replace(grammar, threshold=max(fitted.default, floor), recall_threshold=fitted.recall)


def with_weights_of(finished: Grammar, other: Grammar) -> Grammar:
    """With all of the finished class's settings, and the other's weights."""
    return replace(finished, pyramid=other.pyramid, filters=other.filters, symbols=other.symbols)
