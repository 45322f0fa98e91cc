"""The options that say how a detector searches, which detect, evaluate and label share."""

from collections.abc import Sequence

import click

from ..detection.detector import Detector
from .common import split_classes, stacked

SEARCH_OPTIONS = ("threshold", "zoom", "min_size", "max_size", "regress")
"""The parameters that `search_options` adds for `Detector.detect`. It also adds `classes`."""


def _threshold(text: str) -> float | str:
    try:
        return text if text == "recall" else float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a number nor 'recall'") from None


search_options = stacked(
    click.option("--classes", multiple=True, metavar="A,B", help="Look for these classes only."),
    click.option(
        "--threshold",
        type=_threshold,
        metavar="SCORE|recall",
        help="One for all classes, or 'recall' for their low ones. By default each has its own.",
    ),
    click.option("--zoom", default=1.0, help="Enlarge first: 2 finds objects of half the size."),
    click.option("--min-size", type=float, help="Skip objects smaller than this, in pixels."),
    click.option("--max-size", type=float, help="Skip objects larger than this, in pixels."),
    click.option("--regress/--no-regress", default=True, help="Refine boxes where the model can."),
)


def with_classes(detector: Detector, classes: Sequence[str]) -> Detector:
    """With only those of --classes, if it was given."""
    return detector.select(split_classes(classes, detector.classes)) if classes else detector
