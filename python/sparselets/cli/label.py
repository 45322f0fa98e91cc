"""label: a detector's finds as a data set, for a person to correct."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import click
import numpy as np

from .._typing import Array
from ..datasets.write import check_destination, write_dataset
from ..datasets.writers import WRITERS
from ..detection.annotation import Annotation, base_class
from ..detection.detector import Detector, Threshold
from ..evaluation.evaluate import default_thresholds
from ..images.drawings import is_drawing
from ..progress import track
from ..text import printable, table
from . import batch
from .common import PATH, complain, json_option, load_kind, report, scheduler_option
from .results import csv_lines
from .searching import search_options, with_classes
from .sources import list_sources
from .streams import inputs_argument, model_argument

REVIEW = "review.csv"
_SHOWN = 10
_SLOPE = 4  # of the logistic curve that stands in for a class's probabilities, if it has none


@dataclass(frozen=True)
class Proposal:
    annotation: Annotation
    doubt: float
    """How many of the boxes are expected to be wrong, plus how many objects to be missed."""


@dataclass(frozen=True)
class Propose:
    """Labels an image with what scores above the thresholds, and looks below them for doubt."""

    detector: Detector
    options: dict[str, Any]

    def __call__(self, pixels: Array) -> Proposal:
        detector = self.detector
        low = np.minimum(detector.recall_thresholds, detector.thresholds)
        found = detector.detect(pixels, low, **self.options)
        thresholds = default_thresholds(detector)
        margins = found.scores - [thresholds[label] for label in found.labels.tolist()]
        chances = (1 + np.tanh(_SLOPE * margins / 2)) / 2
        if found.probabilities is not None:
            chances = np.where(np.isnan(found.probabilities), chances, found.probabilities)
        kept = margins > 0
        labels = [base_class(label) for label in found.labels[kept].tolist()]
        doubt = np.where(kept, 1 - chances, chances).sum()
        return Proposal(Annotation(found.boxes[kept].round(2), labels), float(doubt))


@click.command()
@model_argument
@inputs_argument
@click.option("-o", "--output", required=True, type=PATH, metavar="FOLDER", help="A new folder.")
@click.option(
    "--format", "form", type=click.Choice(list(WRITERS)), default="yolo", show_default=True
)
@search_options
@scheduler_option
@json_option
def label(
    model: str,
    inputs: Sequence[Path],
    output: Path,
    form: str,
    classes: Sequence[str],
    threshold: Threshold,
    scheduler: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Let a detector label images, for you to correct and train on.

    An INPUT is an image or a folder of images. FOLDER gets copies of them, their labels, and
    review.csv, which lists the images on which the detector is least sure first.
    """
    check_destination(output)
    detector = with_classes(load_kind(model, "detector"), classes)
    job = Propose(detector if threshold is None else detector.with_thresholds(threshold), options)
    job(np.zeros((1, 1, 3), np.uint8))  # a bad option fails once, not for each image
    proposals, failures = _propose(job, inputs, scheduler)
    annotations = [proposal.annotation for proposal in proposals.values()]
    names = list(dict.fromkeys(map(base_class, detector.classes)))
    copies = write_dataset(output, list(proposals), annotations, form, classes=names)
    rows = [
        {
            "image": copy.relative_to(output).as_posix(),
            "boxes": len(proposal.annotation),
            "doubt": round(proposal.doubt, 3),
            "source": str(source),
        }
        for copy, (source, proposal) in zip(copies, proposals.items(), strict=True)
    ]
    rows.sort(key=itemgetter("doubt"), reverse=True)
    review = csv_lines([list(rows[0]), *(list(row.values()) for row in rows)])
    (output / REVIEW).write_bytes(review.encode(errors="surrogateescape"))
    boxes = sum(map(len, annotations))
    facts = {"folder": str(output), "images": len(rows), "boxes": boxes, "least_sure": rows}
    report(as_json, facts, _account(output, boxes, rows))
    if failures:
        raise ValueError(f"{failures} of {failures + len(rows)} inputs failed; the rest are done")


def _propose(
    job: Propose, inputs: Sequence[Path], scheduler: str | None
) -> tuple[dict[Path, Proposal], int]:
    """The proposal for each image that could be read, and the number of failures."""
    sources, unlisted = list_sources(inputs, None, ())
    if video := next((source for source in sources if source.is_video), None):
        raise ValueError(f"{video.name} is a video; save the frames to label as images")
    paths = [own.path for own in sources if own.path in inputs or not is_drawing(own.path)]
    if drawings := len(sources) - len(paths):
        complain(f"pictures that --draw or Matplotlib saved, left out: {drawings}", "Note")
    proposals = {}
    for problem in unlisted:
        complain(problem)
    results = batch.run(job, paths, scheduler, job.options["zoom"])
    for path, result in track(results, "Labelling", len(paths)):
        if isinstance(result, Exception):
            complain(result)
        else:
            proposals[path] = result
    if not proposals:
        raise ValueError("no image could be labelled, so nothing was written")
    return proposals, len(unlisted) + len(paths) - len(proposals)


def _account(folder: Path, boxes: int, rows: Sequence[dict[str, Any]]) -> str:
    shown = [(row["image"], row["boxes"], f"{row['doubt']:.2f}") for row in rows[:_SHOWN]]
    return (
        f"Wrote {printable(folder)}. Images: {len(rows)}. Boxes: {boxes}.\n"
        "Correct these first. Doubt is the number of mistakes that the detector expects.\n"
        f"{table([('image', 'boxes', 'doubt'), *shown])}\n"
        f"The whole list is in {printable(folder / REVIEW)}."
    )
