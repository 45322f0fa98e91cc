"""match, which finds templates in any number of images and videos."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from .._typing import Array
from ..matching.matcher import OVERLAP, THRESHOLD, Matcher
from ..matching.results import Matches
from ..text import printable
from . import results, streams
from .common import FILE, load_kind
from .jobs import Job
from .sources import Source

_FORMATS = (*streams.PLAIN_FORMATS, "geojson")
_COLUMNS = (*results.LABEL_COLUMNS, "x", "y", "angle", "scale", *results.BOX_COLUMNS)


class Match(Job):
    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(self.model.names))

    def analyse(self, pixels: Array) -> Matches:
        matcher: Matcher = self.model
        return matcher.find(pixels, **self.options)

    def fields(self, result: Matches) -> results.Record:
        columns = {
            "label": result.labels,
            "score": result.scores.round(6),
            "x": result.centres[:, 0].round(3),
            "y": result.centres[:, 1].round(3),
            "angle": result.angles.round(3),
            "scale": result.scales.round(5),
            "box": result.boxes.round(3),
            "corners": result.corners.round(3),
        }
        return results.detections_record(columns)


class _Text(results.Text):
    @staticmethod
    def _result(row: results.Record) -> str:
        return (
            f"{printable(row['label'])}  {row['score']:.3f}  x {row['x']:.2f}  y {row['y']:.2f}  "
            f"angle {row['angle']:.2f}  scale {row['scale']:.3f}"
        )


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Gives --in every name that follows it: a shell turns `--in *.png` into many."""
        spread: list[str] = []
        for word in args:
            follows = len(spread) > 1 and spread[-2] == "--in" and not word.startswith("-")
            spread += ["--in", word] if follows else [word]
        return super().parse_args(ctx, spread)


def _ends(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not two numbers with a comma between them") from None
    return low, high


@click.command(cls=_Command)
@click.argument("templates", metavar="TEMPLATE...", nargs=-1, required=True, type=FILE)
@click.option(
    "--in",
    "inputs",
    metavar="INPUT...",
    multiple=True,
    required=True,
    type=streams.INPUT,
    help="The images, folders of images or videos to search.",
)
@click.option(
    "--angles", type=_ends, metavar="LOW,HIGH", help="In degrees anticlockwise; by default 0,0."
)
@click.option("--scales", type=_ends, metavar="LOW,HIGH", help="Such as 0.8,1.25; by default 1,1.")
@click.option(
    "--mask",
    "masks",
    multiple=True,
    type=FILE,
    help="A picture that is white where the template counts. Give one for each template.",
)
@click.option(
    "--threshold",
    default=THRESHOLD,
    show_default=True,
    type=click.FloatRange(0, 1, min_open=True),
    help="The least correlation coefficient.",
)
@click.option(
    "--overlap",
    default=OVERLAP,
    show_default=True,
    type=click.FloatRange(0, 1, max_open=True),
    help="The most of a match that a better one may cover.",
)
@streams.stream_options(*_FORMATS)
@streams.counts_option
def match(templates: Sequence[Path], masks: Sequence[Path], **given: Any) -> None:
    """Find every copy of a template, at any angle and scale.

    A TEMPLATE is a cropped picture, whose transparent pixels do not count, or a saved matcher.
    Name the templates before --in.
    """
    ranges = {name: ends for name in ("angles", "scales") if (ends := given.pop(name))}
    options = {name: given.pop(name) for name in ("threshold", "overlap")}
    request = streams.Request(**given)
    name = request.format_name(_FORMATS)
    if not any(path.suffix.lower() == ".npz" for path in templates):
        matcher = Matcher(templates, masks or None, **ranges)
    elif len(templates) > 1 or masks or ranges:
        raise ValueError("a saved matcher has its own templates, masks, angles and scales")
    else:
        matcher = load_kind(str(templates[0]), Matcher.kind)

    def form(sources: Sequence[Source]) -> results.Format:
        return _Text() if name == "text" else streams.plain_format(name, _COLUMNS, sources)

    streams.stream(Match(matcher, options), request, form)
