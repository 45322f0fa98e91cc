"""detect and classify, which stream over any number of images."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from ..images import find_images
from ..progress import bar
from ..storage import Model
from . import batch, results
from .common import OUTPUT, PATH, complain, load_kind, scheduler_option
from .journal import open_results

_DRAWN = ".result.png"


def _stream_options(*formats: str) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in (
            scheduler_option,
            click.option("--json", "as_json", is_flag=True, help="The same as --format jsonl."),
            click.option(
                "--format",
                "form",
                type=click.Choice(formats),
                help="By default, from the output's suffix.",
            ),
            click.option(
                "-o",
                "--output",
                type=OUTPUT,
                help="A file to write. A killed run resumes when repeated.",
            ),
            click.option(
                "--draw", metavar="DIR", type=PATH, help="Save a picture of each result here."
            ),
            click.argument(
                "sources", metavar="IMAGE_OR_FOLDER...", nargs=-1, required=True, type=PATH
            ),
            click.argument("model"),
        ):
            command = option(command)
        return command

    return decorate


@click.command()
@_stream_options("text", "jsonl", "csv", "coco")
@click.option("--threshold", type=float, help="For all classes; by default each has its own.")
@click.option("--min-size", type=float, help="Skip objects smaller than this, in pixels.")
@click.option("--max-size", type=float, help="Skip objects larger than this, in pixels.")
@click.option("--regress/--no-regress", default=True, help="Refine boxes where the model can.")
def detect(
    model: str,
    threshold: float | None,
    min_size: float | None,
    max_size: float | None,
    regress: bool,
    **options: Any,
) -> None:
    """Find objects in images."""
    detector = load_kind(model, "detector")

    def picture(path: Path, found: Any) -> Any:
        from .. import plot

        return plot.detections(path, found)

    job = partial(
        detector.detect, threshold=threshold, regress=regress, min_size=min_size, max_size=max_size
    )
    job(np.zeros((1, 1)))  # a bad option fails here, before the output is touched
    formats = {
        "csv": results.Csv(results.DETECTION_COLUMNS),
        "coco": results.Coco(detector.classes),
    }
    _stream(detector, job, results.detection_record, picture, formats, **options)


@click.command()
@_stream_options("text", "jsonl", "csv")
def classify(model: str, **options: Any) -> None:
    """Name the scene in each image."""
    classifier = load_kind(model, "scene classifier")

    def record(path: Path, scores: Any) -> results.Record:
        return results.label_record(
            path, classifier.classes_[scores.argmax()].item(), float(scores.max())
        )

    def picture(path: Path, _: Any) -> Any:
        from .. import plot

        return plot.scene_parts(classifier, path)

    formats: dict[str, results.Format] = {"csv": results.Csv(results.LABEL_COLUMNS)}
    _stream(classifier, partial(classifier.class_scores), record, picture, formats, **options)


def _stream(
    model: Model,
    job: "partial[Any]",
    record: Callable[[Path, Any], results.Record],
    picture: Callable[[Path, Any], Any],
    formats: dict[str, results.Format],
    sources: Sequence[Path],
    draw: Path | None,
    output: Path | None,
    form: str | None,
    as_json: bool,
    scheduler: str | None,
) -> None:
    formats = {"text": results.Text(), "jsonl": results.Format(), **formats}
    name = form or (
        "jsonl" if as_json else results.SUFFIXES.get(output.suffix.lower()) if output else "text"
    )
    if name is None or name not in formats:
        raise ValueError(f"{output}: cannot tell the format; pass --format {'|'.join(formats)}")
    if not any(source.exists() for source in sources):
        raise FileNotFoundError(f"{sources[0]}: no such file or folder")
    total = sum(1 for _ in _expand(sources, draw))
    if not total:
        raise ValueError(f"no images in {', '.join(map(str, sources))}")
    if (
        output
        and output.exists()
        and any(p.exists() and output.samefile(p) for p in _expand(sources, draw))
    ):
        raise ValueError(f"{output} is one of the images; choose another output")

    digest = hashlib.sha256(repr((name, job.keywords)).encode())
    for array in model.to_arrays().values():
        digest.update(array.tobytes())
    failures = 0
    with open_results(output, formats[name], digest.hexdigest()) as writer:
        paths = (p for p in _expand(sources, draw) if os.path.abspath(p) not in writer.done)
        with bar("Images", total - len(writer.done)) as advance:
            for path, result in batch.run(job, paths, scheduler):
                advance()
                if isinstance(result, Exception):
                    complain(result)
                    failures += 1
                    continue
                if draw:
                    picture(path, result).savefig(_picture_path(draw, path, sources))
                writer.write(record(path, result))
    if failures:
        raise ValueError(f"{failures} of {total} images failed; the rest are done")


def _expand(sources: Sequence[Path], draw: Path | None) -> Iterator[Path]:
    """Pictures that an earlier run drew into a subfolder are not input."""
    for source in dict.fromkeys(sources):
        if not source.is_dir():
            yield source
            continue
        inside = draw is not None and draw.resolve().is_relative_to(source.resolve())
        for path in find_images(source):
            if not (inside and path.name.endswith(_DRAWN)):
                yield path


def _picture_path(draw: Path, path: Path, sources: Sequence[Path]) -> Path:
    """Below `draw` as the image is below the sources' common folder, so that names cannot clash."""
    folders = [os.path.abspath(s if s.is_dir() else s.parent) for s in sources]
    target = draw / (os.path.relpath(path, os.path.commonpath(folders)) + _DRAWN)
    target.parent.mkdir(parents=True, exist_ok=True)
    return target
