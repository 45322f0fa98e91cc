"""train: images and boxes in, a detector out."""

import sys
import zlib
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .._typing import ImageLike, PathLike
from ..detection.annotation import Annotation, class_key, class_names, unify_labels
from ..detection.detector import Detector
from ..detection.grammar import ANY_SIZE, Grammar
from ..detection.results import Detections
from ..evaluation.evaluate import Evaluation, check_images, score
from ..images import list_images
from ..runtime import serial_blas
from ..text import printable
from .checkpoints import Checkpoints, Trained
from .folds import UntrainableError
from .hog.alignment import Background
from .hog.mixture import COLOUR
from .hog.stages import ClassTrainer

MIN_BOXES = 5
MAX_ROTATIONS = 64


def print_report(held_out: Evaluation) -> None:
    print(f"On objects held out from training:\n{held_out}", file=sys.stderr)


def train(
    images: Any,
    annotations: Iterable[Annotation],
    *,
    classes: str | Iterable[str] | None = None,
    rotations: int = 1,
    seed: int | None = 0,
    checkpoints: PathLike | None = None,
    report: Callable[[Evaluation], object] | None = print_report,
) -> Detector:
    """Train a detector for each class of the boxes. All else is chosen from the data.

    Args:
        images: paths or arrays. Whatever has no box of a class is that class's background.
        annotations: an `Annotation` for each image.
        classes: those to train; by default all.
        rotations: how many angles to look at. 1 is upright; 16 finds objects at any angle.
        seed: the same one gives the same detector; None draws one.
        checkpoints: a folder that keeps each finished class, from which the same call resumes.
        report: gets the `Evaluation` on held-out objects. By default its table is printed.
            With None, training prints nothing but its progress bars.
    """
    pictures, truths = list_images(images), list(annotations)
    if not all(isinstance(truth, Annotation) for truth in truths):
        raise TypeError("annotations are an Annotation for each image")
    if not isinstance(rotations, Integral) or not 1 <= rotations <= MAX_ROTATIONS:
        raise ValueError(
            f"rotations is a number of angles from 1 to {MAX_ROTATIONS}, got {rotations!r}"
        )
    check_images(pictures, truths)
    truths = unify_labels(truths)
    names = _chosen_classes(truths, classes)
    entropy = np.random.SeedSequence(seed).entropy
    saved = checkpoints and Checkpoints(checkpoints, pictures, truths, (int(rotations), entropy))

    trained = []
    with serial_blas():
        background = Background(pictures)
        for name in names:
            result = saved.load(name) if saved else None
            if result is None:
                # A class does not depend on which others are trained with it.
                own = np.random.SeedSequence(entropy, spawn_key=[zlib.crc32(ascii(name).encode())])
                rng = np.random.default_rng(own)
                try:
                    result = ClassTrainer(name, pictures, truths, background, rng).train(rotations)
                except UntrainableError as error:
                    raise ValueError(f"the class {name!r} cannot be trained: {error}") from None
                if saved:
                    saved.save(result)
            trained.append(result)
            if report:
                print(f"{len(trained)}/{len(names)} {_choices(result.grammar)}", file=sys.stderr)
    if report:
        report(_held_out(trained, pictures, truths))
    return Detector([result.grammar for result in trained])


def _chosen_classes(truths: Sequence[Annotation], classes: str | Iterable[str] | None) -> list[str]:
    known = {class_key(name): name for name in class_names(truths)}
    if not known:
        raise ValueError("the annotations hold no boxes")
    wanted = list(
        known.values() if classes is None else [classes] if isinstance(classes, str) else classes
    )
    if unknown := [name for name in wanted if class_key(name) not in known]:
        raise ValueError(f"no boxes are labelled {unknown[0]!r}; there are {list(known.values())}")
    if not wanted:
        raise ValueError(f"no classes were chosen; there are {list(known.values())}")
    names = list(dict.fromkeys(known[class_key(name)] for name in wanted))
    labels = np.concatenate([truth.labels[~truth.difficult] for truth in truths])
    counts = {name: np.count_nonzero(labels == name) for name in names}
    if few := [f"{name!r} has {count}" for name, count in counts.items() if count < MIN_BOXES]:
        raise ValueError(
            f"too few boxes: {', '.join(few)}, and a class needs {MIN_BOXES}. "
            "Label more, or name the classes to train"
        )
    return names


def _choices(grammar: Grammar) -> str:
    rules = grammar.components
    parts = len(rules[0].edges) - 1
    colour = any(item.weights[..., COLOUR].any() for item in grammar.filters)
    sizes = f"{grammar.min_size:.0f} pixels and up"
    if grammar.max_size < ANY_SIZE:
        sizes = f"{grammar.min_size:.0f} to {grammar.max_size:.0f} pixels"
    return (
        f"{printable(grammar.name)}: {len(rules)} window{'s' * (len(rules) > 1)}, "
        f"{parts or 'no'} parts, {'with' if colour else 'no'} colour, {sizes}"
    )


def _held_out(
    trained: Sequence[Trained], images: Sequence[ImageLike], truths: Sequence[Annotation]
) -> Evaluation:
    """Each class counts only the objects that were held out for it."""
    labels = np.concatenate([truth.labels for truth in truths])
    judged = np.zeros(len(labels), bool)
    for result in trained:
        judged[labels == result.grammar.name] = result.judged
    masks = np.split(judged, np.cumsum([len(truth) for truth in truths])[:-1])
    owners, boxes, scores = (
        np.concatenate([getattr(result, field) for result in trained])
        for field in ("images", "boxes", "scores")
    )
    names = np.concatenate([[result.grammar.name] * len(result.scores) for result in trained])
    numbers = [i for i, mask in enumerate(masks) if mask.any() or i in owners]
    return score(
        (
            Detections(boxes[rows], scores[rows], names[rows])
            for rows in (owners == i for i in numbers)
        ),
        [truths[i][masks[i]] for i in numbers],
        {result.grammar.name: result.grammar.threshold for result in trained},
        [images[i] for i in numbers],
    )
