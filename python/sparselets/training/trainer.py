"""train: images and boxes in, a detector out."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

from .._typing import PathLike
from ..detection.annotation import Annotation
from ..detection.detector import Detector
from ..evaluation.evaluate import Evaluation
from ..runtime import serial_blas
from .data import TrainingData
from .hog.trainer import HogTrainer
from .report import assembled, judge, print_report

MAX_ROTATIONS = 64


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
        classes: those to train; by default all that have enough boxes.
        rotations: how many angles to look at. 1 is upright; 16 finds objects at any angle.
        seed: the same one gives the same detector; None draws one.
        checkpoints: a folder that keeps each finished class, from which the same call resumes.
        report: gets the `Evaluation` on held-out objects. By default its table is printed.
            With None, training prints nothing but its progress bars.
    """
    if not isinstance(rotations, Integral) or not 1 <= rotations <= MAX_ROTATIONS:
        raise ValueError(
            f"rotations is a number of angles from 1 to {MAX_ROTATIONS}, got {rotations!r}"
        )
    with serial_blas():
        data = TrainingData(images, annotations, classes, seed)
        trainer = HogTrainer(data, int(rotations))
        trained = trainer.train(checkpoints, verbose=report is not None)
    if report:
        report(judge(data, trained, trainer.remedy))
    return assembled(data, [own.detector for own in trained])
