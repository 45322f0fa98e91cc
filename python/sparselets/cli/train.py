"""train: a detector from a data set of boxes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ..datasets.read import Dataset
from ..detection.annotation import class_names
from ..evaluation.evaluate import Evaluation
from ..text import printable
from .common import OUTPUT, json_option, report, split_classes
from .evaluate import save_pictures
from .labelled import datasets_argument, images_option, read_datasets
from .models import output_option, seed_option


@click.command()
@datasets_argument
@output_option
@images_option
@click.option("--split", help="The split to learn from; by default the training split.")
@click.option("--classes", multiple=True, metavar="A,B", help="Train only these; by default all.")
@click.option(
    "--features",
    metavar="NAME",
    help="hog, mobilenet, dinov2 or an ONNX file; by default the better of the first two.",
)
@click.option("--rotations", default=1, help="Angles to look at: 16 finds objects at any angle.")
@click.option(
    "--compress/--no-compress",
    default=True,
    help="By default the detector is compressed where that makes it faster.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Share the work with this Dask cluster.")
@click.option("--curves", type=OUTPUT, help="Save a plot of held-out precision against recall.")
@click.option("--mistakes", type=OUTPUT, help="Save a picture of the worst held-out mistakes.")
@seed_option
@json_option
def train(
    datasets: Sequence[Path],
    output: Path,
    images: Sequence[Path],
    split: str | None,
    classes: Sequence[str],
    curves: Path | None,
    mistakes: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a detector on labelled boxes.

    A DATASET is a folder or a file in the format of VOC, COCO, YOLO, imglab, LabelMe, CVAT, DOTA
    or CSV.

    A killed run keeps its finished classes in OUTPUT.progress, and resumes when repeated.
    """
    from ..training.checkpoints import remove_checkpoints
    from ..training.trainer import train

    paths, annotations, _ = read_datasets(datasets, images, split, Dataset.read_for_training)
    names = split_classes(classes, class_names(annotations)) if classes else None
    progress = output.with_name(f"{output.name}.progress")
    reports: list[Evaluation] = []
    detector = train(
        paths, annotations, classes=names, checkpoints=progress, report=reports.append, **options
    )
    detector.save(output)
    remove_checkpoints(progress)
    (held_out,) = reports
    text = f"On objects held out from training:\n{held_out}\nSaved {printable(str(output))}."
    report(as_json, held_out.to_dict() | {"classes": detector.classes}, text)
    save_pictures(held_out, curves, mistakes)
