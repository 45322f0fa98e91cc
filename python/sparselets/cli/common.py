"""What the subcommands share."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from typing import Any

import click

from ..datasets import declarations, formats
from ..datasets.index import is_label_folder
from ..datasets.read import find_dataset
from ..images import folders
from ..images.drawings import is_drawing
from ..io import video
from ..io.models import load
from ..storage import check_suffix
from ..text import printable

PATH = click.Path(path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")

PICTURE_SUFFIXES = folders.SUFFIXES | video.SUFFIXES
_LABEL_SUFFIXES = frozenset({*formats.SUFFIXES, *declarations.SUFFIXES, ".names", ".labels"})


class _Output(click.Path):
    """Checked before the long work whose result it takes."""

    def __init__(self, protected: frozenset[str]) -> None:
        """`protected` holds the suffixes of the files that the command reads from folders."""
        super().__init__(dir_okay=False, readable=False, writable=True, path_type=Path)
        self.protected = protected

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not Path(value).resolve().parent.is_dir():
            self.fail(f"the folder of {printable(value)} does not exist", param, ctx)
        return super().convert(value, param, ctx)


OUTPUT = _Output(PICTURE_SUFFIXES | _LABEL_SUFFIXES)
RESULTS = _Output(PICTURE_SUFFIXES)


def stacked(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One decorator for options that several commands share."""
    return partial(reduce, lambda command, option: option(command), options[::-1])


def check_outputs(ctx: click.Context) -> None:
    """Refuses an output that would destroy an input, or that `load` would misread."""
    for param in ctx.command.params:
        if isinstance(param.type, _Output) and (output := ctx.params.get(param.name or "")):
            if os.path.isfile(output):
                _check_replacing(Path(output), list(_inputs(ctx)), param.type.protected)
            check_suffix(output)


def _inputs(ctx: click.Context) -> Iterator[Path]:
    """Every argument that names a file or folder, outputs aside."""
    for param in ctx.command.params:
        if not isinstance(param.type, _Output | click.Choice):
            given = ctx.params.get(param.name or "")
            for value in given if isinstance(given, tuple | list) else [given]:
                if isinstance(value, str | Path) and os.path.exists(value):
                    yield Path(value)


def _check_replacing(output: Path, sources: Sequence[Path], protected: frozenset[str]) -> None:
    if any(map(output.samefile, sources)):
        raise ValueError(f"{output} is also an input; choose another output")
    file = output.resolve()
    suffix = file.suffix.lower()
    for source in sources if suffix in protected else ():
        # The chart of an earlier run may be drawn again, but Matplotlib saves photographs too.
        if (_is_read_with(source, file) and not is_drawing(file)) or _has_image(source, file):
            raise ValueError(f"{output} is among the inputs in {source}; choose another")
    if suffix in formats.SUFFIXES and formats.identify(file):
        raise ValueError(f"{output} holds labels, which would be lost; choose another output")


def _is_read_with(source: Path, file: Path) -> bool:
    """Whether the file lies in this folder, or may belong to the data set that `source` is."""
    source = source.resolve()
    if source.suffix.lower() in _LABEL_SUFFIXES and source.is_file():
        # The other splits of annotations/val.json lie beside `annotations`.
        in_set = is_label_folder(source.parent.name) and source.parents[1] in file.parents[1:]
        if in_set or file.suffix.lower() in _LABEL_SUFFIXES:
            return True
    return file.is_relative_to(source)


def _has_image(source: Path, file: Path) -> bool:
    with suppress(ValueError, OSError):  # the command will say what is wrong with its input
        dataset = find_dataset(source)
        return dataset is not None and dataset.has_image(file)
    return False


def describe(problem: object) -> str:
    if isinstance(problem, OSError) and problem.filename:
        return f"{problem.filename}: {problem.strerror}"
    return str(problem)


def complain(problem: object, heading: str = "Error") -> None:
    click.echo(f"{heading}: {printable(describe(problem))}", err=True)


def report(as_json: bool, data: dict[str, Any], text: str) -> None:
    click.echo(json.dumps(data) if as_json else text)


def split_classes(given: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The names in each --classes. A class's own name may hold a comma."""
    lists = ([text] if text in classes else text.split(",") for text in given)
    return [name.strip() for names in lists for name in names if name.strip()]


def load_kind(source: str, *kinds: str) -> Any:
    model = load(source)
    if model.kind not in kinds:
        raise ValueError(f"{source} is a {model.kind}; this command takes a {' or a '.join(kinds)}")
    return model
