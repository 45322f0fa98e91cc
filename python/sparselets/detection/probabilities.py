"""Gives any detector probabilities, from its detections in labelled images."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from .._typing import Array
from .annotation import Annotation, Naming, unify_labels
from .calibration import ScoreRange, fit_thresholds
from .grammar import Grammar
from .matching import HIT, IGNORED, match_image, pair_classes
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
    judged: dict[str, list[Array]] = defaultdict(list)
    objects = dict.fromkeys(labels, 0)
    for detections, annotation in zip(found, annotations, strict=True):
        for name, label in labels.items():
            rows, truth = detections.labels == name, annotation[annotation.labels == label]
            scores = detections.scores[rows]
            outcomes, _ = match_image(detections.boxes[rows], scores, truth)
            judged[name].append(np.column_stack([scores, outcomes])[outcomes != IGNORED])
            objects[name] += int(np.count_nonzero(~truth.difficult))
    tables = {name: np.concatenate(parts) for name, parts in judged.items()}
    tables = {name: table for name, table in tables.items() if (table[:, 1] == HIT).any()}
    if not tables:
        raise ValueError(
            "the detector finds none of the labelled objects, so nothing can be fitted"
        )
    if others := [name for name in names if name not in tables]:
        message = f"not calibrated, as no labelled object was found: {', '.join(others)}"
        warnings.warn(message, stacklevel=3)
    return [_fit(g, tables[g.name], objects[g.name]) if g.name in tables else g for g in grammars]


def _fit(grammar: Grammar, table: Array, objects: int) -> Grammar:
    scores, outcomes = table[np.argsort(-table[:, 0], kind="stable")].T
    hits = outcomes == HIT
    # Your own filters may score on any scale.
    low = grammar.low_threshold if np.isfinite(grammar.low_threshold) else scores[-1]
    usual = ScoreRange(low, max(low + _MARGIN, scores[0]))
    fitted = fit_thresholds(scores, hits, objects, usual)
    return replace(grammar, calibration=fitted.calibration)
