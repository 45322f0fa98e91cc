"""PASCAL VOC 2007 average precision, and agreement between two detectors."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .._typing import Array
from ..boxes import overlaps
from .detector import Detections
from .merge import base_class


@dataclass(frozen=True, eq=False)
class Annotation:
    """The objects in one image."""

    boxes: Array
    """(n, 4), 0-based and half-open."""
    labels: Array
    difficult: Array


@dataclass(frozen=True)
class Precision:
    """Average precision in percent."""

    ap: dict[str, float]
    mean_ap: float
    left_out: dict[str, str]
    """Classes that do not count in the mean, and why."""
    images: int


def reproduced(original: Detections, other: Detections, overlap: float) -> Array:
    """For each of the original's detections, the row of its match in `other`, or -1."""
    matches = np.full(len(original), -1)
    for name in np.intersect1d(original.labels, other.labels):
        theirs = np.flatnonzero(other.labels == name)
        for i in np.flatnonzero(original.labels == name):
            row = overlaps(original.boxes[[i]], other.boxes[theirs])[0]
            if row.size and row.max() >= overlap:
                matches[i] = theirs[row.argmax()]
                theirs = np.delete(theirs, row.argmax())
    return matches


def outcomes(boxes: Array, truth: Annotation, name: str) -> Array:
    """For one class's boxes, best first: 1 for a hit, 0 for a miss, -1 on a difficult object."""
    wanted = truth.labels == base_class(name)
    result = np.zeros(len(boxes), np.int8)
    if wanted.any():
        table = overlaps(boxes, truth.boxes[wanted])
        difficult, taken = truth.difficult[wanted], set()
        for i in np.flatnonzero(table.max(axis=1) >= 0.5):
            nearest = table[i].argmax()
            result[i] = -1 if difficult[nearest] else nearest not in taken
            taken.add(nearest)
    return result


def average_precision(scores: Array, hits: Array, objects: int) -> float:
    """The mean of the best precision at recall 0, 0.1, ..., 1, in percent."""
    hits = hits[np.argsort(-scores, kind="stable")]
    found = np.cumsum(hits[hits >= 0], dtype=np.int64)
    precision = found / np.arange(1, len(found) + 1)
    return 100 * float(
        np.mean([precision[10 * found >= t * objects].max(initial=0) for t in range(11)])
    )


def evaluate(results: Iterable[tuple[Detections, Annotation]], classes: Sequence[str]) -> Precision:
    """Score detections, which should come from the detector's `low_thresholds`."""
    scores, hits = defaultdict(list), defaultdict(list)
    objects = dict.fromkeys(classes, 0)
    images = 0
    for found, truth in results:
        images += 1
        for name in classes:
            objects[name] += int(((truth.labels == base_class(name)) & ~truth.difficult).sum())
            rows = found.labels == name
            scores[name].append(found.scores[rows])
            hits[name].append(outcomes(found.boxes[rows], truth, name))
    ap, left_out = {}, {}
    for name in classes:
        if not objects[name]:
            left_out[name] = "no ground truth"
            continue
        ap[name] = average_precision(
            np.concatenate(scores[name]), np.concatenate(hits[name]), objects[name]
        )
        if base_class(name) != name and base_class(name) in classes:
            left_out[name] = f"a second model of {base_class(name)}"
    counted = [value for name, value in ap.items() if name not in left_out]
    if not counted:
        raise ValueError(f"the annotations hold none of the classes {', '.join(classes)}")
    return Precision(ap, float(np.mean(counted)), left_out, images)
