"""The table of a finished detector on held-out objects."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from .._typing import Array
from ..detection.detector import Detector
from ..detection.grammar import Grammar
from ..detection.results import Detections
from ..evaluation.evaluate import Evaluation, default_thresholds, score
from .advice import advise
from .checkpoints import Trained
from .data import TrainingData
from .rivals import with_rivals
from .validation import detect_held_out, held_out_objects


def print_report(held_out: Evaluation) -> None:
    print(f"On objects held out from training:\n{held_out}", file=sys.stderr)


@dataclass
class Finished:
    """All classes in one detector, which gives an object one label."""

    data: TrainingData
    detector: Detector
    without: list[Detector]
    """For each of the first folds, the same detector as it is without learning from that fold."""
    found: list[Detections] | None = None
    """What those detect in each image down to their low thresholds, once that is known."""

    @classmethod
    def of(cls, data: TrainingData, trained: Sequence[Trained]) -> Self:
        grammars = with_rivals(_grammars(own.detector for own in trained), data.annotations)
        folds = min(data.folds.needed(data.classes), *(len(own.without) for own in trained))
        without = []
        for fold in range(folds):
            pairs = zip(_grammars(own.without[fold] for own in trained), grammars, strict=True)
            without.append(Detector([replace(own, rivals=g.rivals) for own, g in pairs]))
        return cls(data, Detector(grammars), without)

    def table(self, remedy: str = "", folds: int | None = None) -> Evaluation:
        """On all the folds that were held out, or on as many of the first."""
        if self.found is None:
            self.found = detect_weakly(self.data, self.without)
        folds = min(folds or len(self.without), len(self.without))
        return tabulate(self.data, self.detector, self.found, folds, remedy)


def detect_weakly(data: TrainingData, without: Sequence[Detector]) -> list[Detections]:
    """Runs each fold's detector on that fold, just as `evaluate` would run it."""

    def detect(fold: int, _: int, pixels: Array) -> Detections:
        return without[fold].detect(pixels, without[fold].low_thresholds)

    return detect_held_out(data, len(without), detect)


def tabulate(
    data: TrainingData, detector: Detector, found: Sequence[Detections], folds: int, remedy: str
) -> Evaluation:
    """From each image's final detections, of which those in the first `folds` folds count."""
    numbers = sorted({i for fold in range(folds) for i in data.folds.images(fold)})
    objects = held_out_objects(data, folds)
    evaluation = score(
        (found[i][data.folds.of(i, found[i].boxes) < folds] for i in numbers),
        [objects[i] for i in numbers],
        default_thresholds(detector),
        [data.sources[i] for i in numbers],
    )
    # Classes that were not trained are not at fault.
    evaluation = replace(evaluation, unmatched_labels={})
    annotations = [data.annotations[i] for i in numbers]
    return replace(evaluation, advice=advise(data, evaluation, annotations, remedy))


def _grammars(detectors: Iterable[Detector]) -> list[Grammar]:
    return [grammar for detector in detectors for grammar in detector.grammars]
