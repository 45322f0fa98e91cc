"""Gives any detector probabilities, from its detections in labelled images."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from .annotation import Annotation, Naming, unify_labels
from .calibration import ScoreRange, fit_thresholds
from .grammar import Grammar
from .matching import HIT, IGNORED, Matches, by_class, match_boxes, objects_of, pair_classes
from .results import Detections

_MARGIN = 2.0  # an SVM's, from the scores of sure background to those of sure objects


def with_probabilities(
    grammars: Sequence[Grammar], found: Iterable[Detections], annotations: Sequence[Annotation]
) -> list[Grammar]:
    """The same classes, calibrated. `found` is each image's detections at the low thresholds."""
    names = [grammar.name for grammar in grammars]
    naming = Naming.of(annotations, names)
    annotations = unify_labels(annotations, naming.apart)
    labels = pair_classes(names, annotations, naming)
    boxes, scores = by_class(found, labels, naming)
    matches = {
        name: match_boxes(boxes[name], scores[name], objects_of(annotations, label))
        for name, label in labels.items()
    }
    matches = {name: own for name, own in matches.items() if (own.outcomes == HIT).any()}
    if not matches:
        raise ValueError(
            "the detector finds none of the labelled objects, so nothing can be fitted"
        )
    if others := [name for name in names if name not in matches]:
        message = f"not calibrated, as no labelled object was found: {', '.join(others)}"
        warnings.warn(message, stacklevel=3)
    return [_fit(g, matches[g.name]) if g.name in matches else g for g in grammars]


def _fit(grammar: Grammar, matches: Matches) -> Grammar:
    counted = matches.outcomes != IGNORED
    scores, hits = matches.scores[counted], matches.outcomes[counted] == HIT
    # Your own filters may score on any scale.
    low = grammar.low_threshold if np.isfinite(grammar.low_threshold) else scores[-1]
    usual = ScoreRange(low, max(low + _MARGIN, scores[0]))
    fitted = fit_thresholds(scores, hits, matches.objects, usual)
    return replace(grammar, calibration=fitted.calibration)
