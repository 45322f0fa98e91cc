"""Pairs classes with labels, and detections with objects by the rules of PASCAL VOC 2007."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .._typing import Array, ImageLike
from ..boxes import coverage, overlapping
from ..images import as_image, image_size, is_path
from .annotation import Annotation, Naming, base_class, class_names
from .results import Detections

HIT, FALSE_ALARM, IGNORED = 1, 0, -1
MIN_OVERLAP = 0.5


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


def by_class(
    found: Iterable[Detections], classes: Iterable[str], naming: Naming
) -> tuple[dict[str, list[Array]], dict[str, list[Array]]]:
    """For each class, its boxes and its scores in each image."""
    boxes: dict[str, list[Array]] = {name: [] for name in classes}
    scores: dict[str, list[Array]] = {name: [] for name in classes}
    by_key = {naming.key(name): name for name in classes}
    for detections in found:
        spellings, numbers = np.unique(detections.labels, return_inverse=True)
        names = [s if s in boxes else by_key.get(naming.key(s), "") for s in spellings.tolist()]
        owners = np.array(names, str)[numbers]
        for name in boxes:
            rows = owners == name
            boxes[name].append(detections.boxes[rows])
            scores[name].append(detections.scores[rows])
    return boxes, scores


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
    per_image = [_match_image(*image) for image in zip(boxes, scores, truths, strict=True)]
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


def _match_image(boxes: Array, scores: Array, truth: Annotation) -> tuple[Array, Array]:
    """Each detection's outcome, and the score of each object's hit."""
    outcomes = np.full(len(boxes), FALSE_ALARM, np.int8)
    object_scores = np.full(len(truth), -np.inf)
    if not (len(boxes) and len(truth)):
        return outcomes, object_scores
    single = np.flatnonzero(~truth.crowd)
    pairs = overlapping(boxes, truth.boxes[single], MIN_OVERLAP)
    # Detections best first, and within each its objects, nearest first.
    order = np.lexsort((pairs.second, -pairs.overlaps, pairs.first, -scores[pairs.first]))
    order = order[np.diff(pairs.first[order], prepend=-1) != 0]
    rows, nearest = pairs.first[order], single[pairs.second[order]]
    objects, best = np.unique(nearest, return_index=True)
    outcomes[rows[best]] = HIT
    outcomes[rows[truth.difficult[nearest]]] = IGNORED
    object_scores[objects] = scores[rows[best]]
    for crowd in truth.boxes[truth.crowd]:
        inside = coverage(boxes, crowd[None])[:, 0] >= MIN_OVERLAP
        outcomes[inside & (outcomes == FALSE_ALARM)] = IGNORED
    return outcomes, object_scores


def own_label(name: str, labels: Sequence[str], naming: Naming) -> str | None:
    by_key = {naming.key(label): label for label in labels}
    return by_key.get(naming.key(name)) or by_key.get(naming.key(base_class(name)))


def pair_classes(
    classes: Sequence[str], annotations: Sequence[Annotation], naming: Naming
) -> dict[str, str]:
    """The label of each class that has objects to find."""
    targets = {label for a in annotations for label in a.labels[~a.difficult].tolist()}
    labels = sorted(targets)
    if not labels:
        raise ValueError("the annotations hold no objects to find")
    pairs = {name: label for name in classes if (label := own_label(name, labels, naming))}
    if pairs:
        return pairs
    # dlib's detectors and data sets often leave their one class unnamed.
    if len(classes) == len(class_names(annotations)) == 1 and not naming.apart:
        return {classes[0]: labels[0]}
    raise ValueError(
        f"the annotations hold none of the classes {', '.join(classes)}; "
        f"their labels are {', '.join(labels)}"
    )


def check_images(images: Sequence[ImageLike], truths: Sequence[Annotation]) -> None:
    check_annotations(truths)
    if len(images) != len(truths):
        raise ValueError(f"{len(images)} images need {len(images)} annotations, got {len(truths)}")
    for number, (image, truth) in enumerate(zip(images, truths, strict=True)):
        try:
            size = image_size(image) if is_path(image) else as_image(image).shape[:2]
        except (ValueError, OSError):
            if is_path(image):
                continue  # it is named when it is decoded
            raise
        try:
            truth.check_inside(*size)
        except ValueError as error:
            raise ValueError(f"{image if is_path(image) else f'image {number}'}: {error}") from None


def check_annotations(truths: Sequence[object]) -> None:
    if not all(isinstance(truth, Annotation) for truth in truths):
        raise TypeError("annotations are an Annotation for each image")
