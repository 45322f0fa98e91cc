"""train: images and boxes in, a detector out."""

import sys
from collections.abc import Callable, Iterable
from contextlib import closing
from numbers import Integral
from typing import Any

from .._typing import PathLike
from ..compression.detector.compress import exact
from ..detection.annotation import Annotation
from ..detection.detector import Detector
from ..evaluation.evaluate import Evaluation
from ..features.networks.named import backbone_for
from ..runtime import serial_blas
from .choice import Choice, choose
from .data import TrainingData
from .hog.trainer import HogTrainer
from .network.trainer import NetworkTrainer
from .report import Finished, print_report
from .sharing import check_cluster

MAX_ROTATIONS = 64
_HOG_REMEDY = 'If the objects vary in shape, try the features "mobilenet" or "dinov2".'


def train(
    images: Any,
    annotations: Iterable[Annotation],
    *,
    classes: str | Iterable[str] | None = None,
    features: PathLike | None = None,
    rotations: int = 1,
    compress: bool = True,
    seed: int | None = 0,
    checkpoints: PathLike | None = None,
    scheduler: str | None = None,
    report: Callable[[Evaluation], object] | None = print_report,
) -> Detector:
    """Train a detector for each class of the boxes. All else is chosen from the data.

    Args:
        images: paths or arrays. Whatever has no box of a class is that class's background.
        annotations: an `Annotation` for each image.
        classes: those to train; by default all that have enough boxes.
        features: "hog", "mobilenet", "dinov2" or the path of an ONNX file. By default the better of
            the first two on held-out images; with `rotations`, "hog", which alone gives angles.
        rotations: how many angles to look at. 1 is upright; 16 finds objects at any angle.
        compress: whether to return the detector compressed, where that makes it faster.
        seed: the same one gives the same detector; None draws one.
        checkpoints: a folder that keeps each finished class, from which the same call resumes.
        scheduler: the address of a Dask cluster to share the work with. The result is the same.
        report: gets the `Evaluation` on held-out objects. By default its table is printed.
            With None, training prints nothing but its progress bars.
    """
    if not isinstance(rotations, Integral) or not 1 <= rotations <= MAX_ROTATIONS:
        raise ValueError(
            f"rotations is a number of angles from 1 to {MAX_ROTATIONS}, got {rotations!r}"
        )
    backbone = None if features is None and rotations > 1 else backbone_for(features)
    verbose = report is not None
    if scheduler:
        check_cluster(scheduler)
    with serial_blas():
        data = TrainingData(images, annotations, classes, seed, scheduler)
        if backbone is None:
            hog = HogTrainer(data, int(rotations))
            chosen = Choice(hog.train(checkpoints, verbose), f"{_HOG_REMEDY} {hog.remedy}")
        else:
            with closing(NetworkTrainer(data, backbone, int(rotations))) as network:
                if features is None:
                    chosen = choose(HogTrainer(data), network, checkpoints, verbose)
                else:
                    trained = network.train(checkpoints, verbose)
                    chosen = Choice(Finished.of(data, trained), network.remedy)
    finished = chosen.finished
    if not compress and finished.detector.rescores:
        finished = Finished(data, exact(finished.detector), list(map(exact, finished.without)))
    if report:
        if chosen.verdict:
            print(chosen.verdict, file=sys.stderr)
        report(finished.table(chosen.remedy))
    return finished.detector
