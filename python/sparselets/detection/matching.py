"""Pairs classes with labels, and one image's detections with its objects, as PASCAL VOC does."""

from collections.abc import Sequence

import numpy as np

from .._typing import Array, ImageLike
from ..boxes import coverage, overlapping
from ..images import as_image, image_size, is_path
from .annotation import Annotation, Naming, base_class, class_names

HIT, FALSE_ALARM, IGNORED = 1, 0, -1
MIN_OVERLAP = 0.5


def match_image(boxes: Array, scores: Array, truth: Annotation) -> tuple[Array, Array]:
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
