"""The data sets that train and evaluate take: reading them, and saying what was read."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from ..datasets.read import Dataset, open_dataset
from ..datasets.summary import Reading
from ..detection.annotation import Annotation, unify_labels
from .common import FOLDER, complain

datasets_argument = click.argument(
    "datasets",
    metavar="DATASET...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
images_option = click.option(
    "--images",
    multiple=True,
    type=FOLDER,
    help="The folder of the pictures, if they are not with the labels. Give one, or one a DATASET.",
)


class Joined(NamedTuple):
    images: list[Path]
    annotations: list[Annotation]
    readings: list[Reading]


def read_datasets(
    paths: Sequence[Path],
    folders: Sequence[Path],
    split: str | None,
    read: Callable[[Dataset, str | None], Reading],
) -> Joined:
    """Prints a summary of each. Beside data sets that have splits, one without is used whole."""
    if len(folders) not in (0, 1, len(paths)):
        raise ValueError(f"give --images once, or once for each of the {len(paths)} data sets")
    places = folders if len(folders) > 1 else [next(iter(folders), None)] * len(paths)
    datasets = [open_dataset(path, folder) for path, folder in zip(paths, places, strict=True)]
    any_has_splits = any(dataset.has_splits for dataset in datasets)
    readings = []
    for dataset in datasets:
        readings.append(read(dataset, None if any_has_splits and not dataset.has_splits else split))
        click.echo(readings[-1], err=True)
    return _join(readings)


def _join(readings: list[Reading]) -> Joined:
    pairs = [pair for own in readings for pair in zip(own.images, own.annotations, strict=True)]
    if len(readings) > 1:
        distinct = {os.path.realpath(image): (image, annotation) for image, annotation in pairs}
        if repeated := len(pairs) - len(distinct):
            complain(f"images in several data sets, labelled as in the last: {repeated}", "Note")
        pairs = list(distinct.values())
    return Joined([image for image, _ in pairs], unify_labels([own for _, own in pairs]), readings)
