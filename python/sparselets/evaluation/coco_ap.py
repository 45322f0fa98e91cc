"""Average precision by the rules of COCO, over objects of all sizes."""

from collections.abc import Sequence

import numpy as np

from .._typing import Array
from ..boxes import coverage, overlaps
from ..detection.annotation import Annotation
from ..detection.matching import FALSE_ALARM, HIT, IGNORED

MIN_OVERLAPS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_PER_IMAGE = 100  # detections of a class that count


def coco_ap(boxes: Sequence[Array], scores: Sequence[Array], truths: Sequence[Annotation]) -> Array:
    """One class's AP in percent at each of MIN_OVERLAPS, from its boxes and objects by image."""
    kept, outcomes = [], []
    for image_boxes, image_scores, truth in zip(boxes, scores, truths, strict=True):
        best = np.argsort(-image_scores, kind="stable")[:_PER_IMAGE]
        kept.append(image_scores[best])
        outcomes.append(_match_image(image_boxes[best], truth))
    ranked = np.concatenate(outcomes)[np.argsort(-np.concatenate(kept), kind="stable")]
    objects = sum(int((~truth.difficult).sum()) for truth in truths)
    return np.array([_average_precision(column, objects) for column in ranked.T])


def _match_image(boxes: Array, truth: Annotation) -> Array:
    """The outcomes of boxes that come best first, with a column for each of MIN_OVERLAPS."""
    outcomes = np.full((len(boxes), len(MIN_OVERLAPS)), FALSE_ALARM, np.int8)
    if not (len(boxes) and len(truth)):
        return outcomes
    table = np.where(truth.crowd, coverage(boxes, truth.boxes), overlaps(boxes, truth.boxes))
    taken = np.zeros((len(MIN_OVERLAPS), len(truth)), bool)
    for i in np.flatnonzero(table.max(axis=1) >= MIN_OVERLAPS[0]):
        free = (table[i] >= MIN_OVERLAPS[:, None]) & ~taken
        targets = free & ~truth.difficult
        candidates = np.where(targets.any(axis=1, keepdims=True), targets, free)
        matched = np.flatnonzero(candidates.any(axis=1))
        # Of equal overlaps, the last wins.
        nearest = len(truth) - 1 - (table[i] * candidates[matched])[:, ::-1].argmax(axis=1)
        outcomes[i, matched] = np.where(truth.difficult[nearest], IGNORED, HIT)
        taken[matched, nearest] = ~truth.crowd[nearest]
    return outcomes


def _average_precision(outcomes: Array, objects: int) -> float:
    hits = np.cumsum(outcomes[outcomes != IGNORED], dtype=np.int64)
    precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return 100 * float(envelope[np.searchsorted(hits / objects, _RECALLS)].mean())
