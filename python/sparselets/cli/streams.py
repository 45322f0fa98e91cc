"""detect and classify, which stream over any number of images and videos."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from ..io import video
from . import jobs, results
from .coco import Coco
from .common import FILE, PATH, PICTURE_SUFFIXES, RESULTS, load_kind, scheduler_option, stacked
from .counts import open_counts
from .geojson import GeoJson
from .journal import open_results
from .runs import Run
from .searching import SEARCH_OPTIONS, search_options, with_classes
from .sources import Pictures, Source, list_sources

INPUT = click.Path(readable=False, path_type=Path)  # if one cannot be read, the others are done
PLAIN_FORMATS = ("text", "jsonl", "csv")
_DETECT_FORMATS = (*PLAIN_FORMATS, "coco", "geojson")


@dataclass(frozen=True)
class Request:
    """The arguments that every streaming command takes."""

    inputs: Sequence[Path]
    draw: Path | None
    output: Path | None
    form: str | None
    as_json: bool
    scheduler: str | None
    counts: Path | None = None

    def format_name(self, choices: Sequence[str], default: str = "text") -> str:
        for path in filter(None, (self.output, self.counts)):
            if path.suffix.lower() in PICTURE_SUFFIXES | {".npz"}:
                raise ValueError(
                    f"{path}: results are not written to a {path.suffix} file; "
                    "name a .jsonl or .csv file, and save pictures with --draw"
                )
        if self.output and self.counts and self.output.resolve() == self.counts.resolve():
            raise ValueError(f"{self.counts} is given for both -o and --counts; name two files")
        suffix = self.output.suffix.lower() if self.output else ""
        implied = results.SUFFIXES.get(suffix) if self.output else default
        name = self.form or ("jsonl" if self.as_json else implied)
        if name is None or name not in choices:
            raise ValueError(
                f"{self.output}: cannot tell the format; pass --format {'|'.join(choices)}"
            )
        return name


counts_option = click.option(
    "--counts", type=RESULTS, help="Write a CSV file with the counts of each image or frame."
)
model_argument = click.argument("model")
inputs_argument = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=INPUT)


def stream_options(*formats: str) -> Callable[[Any], Any]:
    """The options of a `Request`, but for its inputs."""
    kinds = click.Choice(formats)
    return stacked(
        click.option(
            "--draw", metavar="DIR", type=PATH, help="Save a picture or video of each here."
        ),
        click.option(
            "-o",
            "--output",
            type=RESULTS,
            help="A file to write. A killed run resumes when repeated.",
        ),
        click.option("--format", "form", type=kinds, help="By default, from the output's suffix."),
        click.option("--json", "as_json", is_flag=True, help="The same as --format jsonl."),
        scheduler_option,
    )


@click.command()
@model_argument
@inputs_argument
@stream_options(*_DETECT_FORMATS)
@counts_option
@search_options
@click.option("--parts", is_flag=True, help="With --draw: also draw each object's parts.")
@click.option("--annotations", type=FILE, help="COCO output: use this annotation file's ids.")
def detect(
    model: str, classes: Sequence[str], parts: bool, annotations: Path | None, **given: Any
) -> None:
    """Find objects. An INPUT is an image, a folder of images or a video."""
    options = {name: given.pop(name) for name in SEARCH_OPTIONS}
    request = Request(**given)
    name = request.format_name(_DETECT_FORMATS, "coco" if annotations else "text")
    if annotations and name != "coco":
        raise ValueError(f"--annotations gives the ids of COCO output, and the format is {name}")
    if parts and not request.draw:
        raise ValueError("--parts goes with --draw")
    whole = load_kind(model, "detector")
    detector = with_classes(whole, classes)
    job = jobs.Detect(detector, options, parts)
    job(np.zeros((1, 1, 3), np.uint8))  # a bad option fails once, not for each image

    def form(sources: Sequence[Source]) -> results.Format:
        if name != "coco":
            columns = [*results.LABEL_COLUMNS, *results.BOX_COLUMNS]
            columns += ["probability"] * detector.calibrated + ["angle"] * detector.rotates
            return plain_format(name, columns, sources)
        paths = [source.name for source in sources if not source.is_video]
        if annotations:
            return Coco.annotated(annotations, paths, detector.classes)
        return Coco.standard(paths, whole.classes)  # the same ids with any --classes

    stream(job, request, form)


@click.command()
@model_argument
@inputs_argument
@stream_options(*PLAIN_FORMATS)
def classify(model: str, **given: Any) -> None:
    """Label whole pictures with a scene classifier.

    An INPUT is an image, a folder of images or a video.
    """
    request = Request(**given)
    name = request.format_name(PLAIN_FORMATS)
    job = jobs.Classify(load_kind(model, "scene classifier"))
    stream(job, request, lambda sources: plain_format(name, results.LABEL_COLUMNS, sources))


def plain_format(name: str, columns: Sequence[str], sources: Sequence[Source]) -> results.Format:
    if name == "geojson":
        return GeoJson(sources)
    if name == "csv":
        has_video = any(source.is_video for source in sources)
        return results.Csv([*columns, *(results.FRAME_COLUMNS if has_video else ())])
    return results.Text() if name == "text" else results.Format()


def stream(
    job: jobs.Job, request: Request, make_format: Callable[[Sequence[Source]], results.Format]
) -> None:
    outputs = (request.output, request.draw, request.counts)
    sources, unlisted = list_sources(request.inputs, request.draw, outputs)
    has_video = any(source.is_video for source in sources)
    if has_video:
        video.import_av()
    form = make_format(sources)
    refusals = {source: form.refusal(source.name) for source in sources}
    pictures = Pictures(request.draw, request.inputs, sources) if request.draw else None
    places = [str(path) for path in (*request.inputs, request.draw, request.counts)]
    fingerprint = hashlib.sha256(ascii((job.fingerprint(), form.settings(), places)).encode())
    with (
        open_counts(request.counts, job.classes, has_video)
        if request.counts
        else nullcontext() as counts,
        open_results(request.output, form, fingerprint.hexdigest()) as writer,
    ):
        if pictures:
            pictures.make_folder()
        run = Run(job, writer, pictures, request.scheduler, counts)
        for problem in (*unlisted, *filter(None, refusals.values())):
            run.report(problem)
        run.over([source for source in sources if not refusals[source]])
    total = len(sources) + len(unlisted)
    if run.failures and total > 1:
        rest = "; the rest are done" if run.failures < total else ""
        raise ValueError(f"{min(run.failures, total)} of {total} inputs failed{rest}")
    if run.failures:
        click.get_current_context().exit(1)
