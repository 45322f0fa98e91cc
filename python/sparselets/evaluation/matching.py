"""Matches one class's detections to its objects by the rules of PASCAL VOC 2007."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._typing import Array
from ..detection.annotation import Annotation
from ..detection.detector import Detections
from ..detection.matching import FALSE_ALARM as FALSE_ALARM
from ..detection.matching import HIT as HIT
from ..detection.matching import IGNORED as IGNORED
from ..detection.matching import MIN_OVERLAP as MIN_OVERLAP
from ..detection.matching import match_image


@dataclass(frozen=True)
class Curve:
    """Precision and recall in percent, when the detections down to each score are kept."""

    scores: Array
    precision: Array
    recall: Array


@dataclass(frozen=True, eq=False)
class Matches:
    """One class over many images: its detections, best first, and its objects."""

    scores: Array
    boxes: Array
    images: Array
    """The number of each detection's image."""
    outcomes: Array
    """HIT, FALSE_ALARM, or IGNORED on a difficult object or in a crowd."""
    object_boxes: Array
    """The objects that are not difficult."""
    object_images: Array
    object_scores: Array
    """The score of the hit on each object; minus infinity if there is none."""

    @property
    def objects(self) -> int:
        return len(self.object_boxes)

    @property
    def curve(self) -> Curve:
        counted = self.outcomes != IGNORED
        hits = np.cumsum(self.outcomes[counted], dtype=np.int64)
        precision = 100 * hits / np.arange(1, len(hits) + 1)
        return Curve(self.scores[counted], precision, 100 * hits / max(self.objects, 1))

    @property
    def ap(self) -> float:
        """The mean of the best precision at recall 0, 10, ..., 100, in percent."""
        curve = self.curve
        best = [curve.precision[curve.recall >= r].max(initial=0) for r in range(0, 101, 10)]
        return float(np.mean(best))

    def precision_recall(self, threshold: float) -> tuple[float, float]:
        """In percent, of the detections above `threshold`. With none, both are 0."""
        kept = self.outcomes[self.scores > threshold]
        hits = int((kept == HIT).sum())
        counted = int((kept != IGNORED).sum())
        return 100 * hits / max(counted, 1), 100 * hits / max(self.objects, 1)

    def count_errors(self, threshold: float, images: int) -> Array:
        """For each image, its detections above `threshold` less its objects."""
        counted = self.images[(self.scores > threshold) & (self.outcomes != IGNORED)]
        found = np.bincount(counted, minlength=images)
        return found - np.bincount(self.object_images, minlength=images)


def match_class(
    found: Sequence[Detections], annotations: Sequence[Annotation], name: str
) -> Matches:
    """Match the detections labelled `name` to the objects of that class, image by image."""
    rows = [np.flatnonzero(detections.labels == name) for detections in found]
    return match_boxes(
        [detections.boxes[mine] for detections, mine in zip(found, rows, strict=True)],
        [detections.scores[mine] for detections, mine in zip(found, rows, strict=True)],
        objects_of(annotations, name),
    )


def objects_of(annotations: Sequence[Annotation], name: str) -> list[Annotation]:
    """Each image's objects of one class."""
    background = Annotation([], [])
    masks = (annotation.is_class(name) for annotation in annotations)
    return [
        annotation[mask] if mask.any() else background
        for annotation, mask in zip(annotations, masks, strict=True)
    ]


def match_boxes(
    boxes: Sequence[Array], scores: Sequence[Array], truths: Sequence[Annotation]
) -> Matches:
    """Match each image's boxes, in any order, to all of its objects, whatever their labels."""
    per_image = [match_image(*image) for image in zip(boxes, scores, truths, strict=True)]
    outcomes, object_scores = map(np.concatenate, zip(*per_image, strict=True))
    all_scores = np.concatenate(scores)
    order = np.argsort(-all_scores, kind="stable")
    targets = ~np.concatenate([truth.difficult for truth in truths])
    return Matches(
        scores=all_scores[order],
        boxes=np.concatenate(boxes)[order],
        images=_image_numbers(scores)[order],
        outcomes=outcomes[order],
        object_boxes=np.concatenate([truth.boxes for truth in truths])[targets],
        object_images=_image_numbers([truth.boxes for truth in truths])[targets],
        object_scores=object_scores[targets],
    )


def _image_numbers(per_image: Sequence[Array]) -> Array:
    return np.repeat(np.arange(len(per_image)), [len(rows) for rows in per_image])
