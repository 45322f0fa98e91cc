"""Compresses the trained classes together, and calibrates them as they will run."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...compression.detector.nested import with_atoms_of
from ...detection.detector import Detector
from ...detection.grammar import Grammar
from ...detection.matching import match_boxes, objects_of
from ...detection.results import Detections
from ...detection.rivals import unrivalled
from ..data import TrainingData
from ..report import Finished, detect_weakly
from ..validation import calibrated, held_out_objects, with_weights_of
from .examples import SCORES
from .layout import blanks_for
from .sparselets import for_use
from .typical import TypicalWindows


def finish(rough: Finished, typical: TypicalWindows) -> Finished:
    """One pass over the held-out images gives both the thresholds and the table."""
    data, detector, without = rough.data, rough.detector, rough.without
    if compressed := for_use(detector, typical, data):
        detector, without = compressed, [with_atoms_of(compressed, own) for own in without]
    # Which rival keeps an object depends on the calibration, so that is settled afterwards.
    alone = [Detector([replace(g, rivals=()) for g in own.grammars]) for own in without]
    found = detect_weakly(data, alone)
    grammars = [_calibrated(data, grammar, found) for grammar in detector.grammars]
    return Finished(
        data,
        Detector(grammars),
        [Detector(list(map(with_weights_of, grammars, own.grammars))) for own in without],
        [_without_rivalled(grammars, own) for own in found],
    )


def _calibrated(data: TrainingData, grammar: Grammar, found: Sequence[Detections]) -> Grammar:
    """On the folds that the class itself needs, so that other classes do not change it."""
    name, folds = grammar.name, data.folds.needed([grammar.name])
    own = [
        some[(some.labels == name) & (data.folds.of(i, some.boxes) < folds)]
        for i, some in enumerate(found)
    ]
    objects = objects_of(held_out_objects(data, folds), name)
    matches = match_boxes([some.boxes for some in own], [some.scores for some in own], objects)
    return calibrated(grammar, matches, SCORES, blanks_for(data, name))


def _without_rivalled(grammars: Sequence[Grammar], found: Detections) -> Detections:
    names = [grammar.name for grammar in grammars]
    classes = np.array([names.index(label) for label in found.labels.tolist()], int)
    return found[unrivalled(grammars, found.boxes, classes, found.scores)]
