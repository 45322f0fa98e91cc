"""What the subcommands share."""

import json
from pathlib import Path
from typing import Any

import click

from ..io.models import load
from ..text import printable

PATH = click.Path(path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")


class _Output(click.Path):
    """Checked before the long work whose result it takes."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not Path(value).resolve().parent.is_dir():
            self.fail(f"the folder of {printable(value)} does not exist", param, ctx)
        return super().convert(value, param, ctx)


OUTPUT = _Output(dir_okay=False, writable=True, path_type=Path)


def complain(problem: object, heading: str = "Error") -> None:
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    click.echo(f"{heading}: {printable(problem)}", err=True)


def report(as_json: bool, data: dict[str, Any], text: str) -> None:
    click.echo(json.dumps(data) if as_json else text)


def load_kind(source: str, *kinds: str) -> Any:
    model = load(source)
    if model.kind not in kinds:
        raise ValueError(f"{source} is a {model.kind}; this command takes a {' or a '.join(kinds)}")
    return model
