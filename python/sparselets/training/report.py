"""The table of a finished detector on held-out objects."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from .._typing import Array
from ..detection.detector import Detector
from ..detection.results import Detections
from ..evaluation.evaluate import Evaluation, default_thresholds, score
from .advice import advise
from .checkpoints import Trained
from .data import TrainingData
from .rivals import with_rivals
from .validation import detect_held_out, held_out_objects


def print_report(held_out: Evaluation) -> None:
    print(f"On objects held out from training:\n{held_out}", file=sys.stderr)


def assembled(data: TrainingData, detectors: Sequence[Detector]) -> Detector:
    """All their classes in one detector, which gives an object one label."""
    return Detector(with_rivals([g for own in detectors for g in own.grammars], data.annotations))


def judge(data: TrainingData, trained: Sequence[Trained], remedy: str = "") -> Evaluation:
    """Runs each fold's detector, with all of its classes, just as `evaluate` would run it."""
    folds = min(data.folds.needed(data.classes), *(len(own.without) for own in trained))
    detectors = [assembled(data, [own.without[fold] for own in trained]) for fold in range(folds)]

    def detect(fold: int, _: int, pixels: Array) -> Detections:
        return detectors[fold].detect(pixels, detectors[fold].low_thresholds)

    return tabulate(data, detectors[0], detect_held_out(data, folds, detect), folds, remedy)


def tabulate(
    data: TrainingData, detector: Detector, found: Sequence[Detections], folds: int, remedy: str
) -> Evaluation:
    """From each image's final detections in the first `folds` folds, down to the low thresholds."""
    numbers = sorted({i for fold in range(folds) for i in data.folds.images(fold)})
    objects = held_out_objects(data, folds)
    evaluation = score(
        (found[i] for i in numbers),
        [objects[i] for i in numbers],
        default_thresholds(detector),
        [data.images[i] for i in numbers],
    )
    # Classes that were not trained are not at fault.
    evaluation = replace(evaluation, unmatched_labels={})
    annotations = [data.annotations[i] for i in numbers]
    return replace(evaluation, advice=advise(data, evaluation, annotations, remedy))
