"""The `sparselets` command. Results go to standard output, all else to standard error."""

import logging
import warnings
from typing import Any

import click

from .. import __version__
from ..runtime import set_num_threads
from .common import check_outputs, complain
from .demo import demonstrate
from .evaluate import evaluate
from .label import label
from .match import match
from .models import compare, compress, info, train_scenes
from .streams import classify, detect
from .train import train


class _Commands(click.Group):
    """Gives every command the check of its outputs, and errors of one line."""

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        work = cmd.callback
        assert work is not None

        def checked(**params: Any) -> Any:
            check_outputs(click.get_current_context())
            return work(**params)

        cmd.callback = checked
        super().add_command(cmd, name)

    def invoke(self, ctx: click.Context) -> Any:
        # It logs what it can work around, and raises for the rest.
        logging.getLogger("tifffile").setLevel(logging.CRITICAL)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(message, "Note")
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise
            except (ValueError, OSError) as error:
                complain(error)
            except MemoryError:
                complain("out of memory")
        ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="sparselets")
@click.option("--threads", type=click.IntRange(1), help="Use at most this many threads.")
def main(threads: int | None) -> None:
    """Train object detectors from a few pictures, and run them fast without a GPU.

    MODEL is a saved .npz, a .mat, .xml or dlib detector, a folder of those, or the name of
    published models such as voc2007.
    """
    if threads:
        set_num_threads(threads)


for _command in (
    demonstrate,
    train,
    detect,
    label,
    match,
    compress,
    compare,
    evaluate,
    train_scenes,
    classify,
    info,
):
    main.add_command(_command)
