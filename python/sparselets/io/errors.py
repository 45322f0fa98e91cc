"""Errors about files."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._typing import PathLike

MAX_FOREIGN_BYTES = 64 << 20


def check_size(size: int) -> None:
    if size > MAX_FOREIGN_BYTES:
        raise ValueError(f"past the limit of {MAX_FOREIGN_BYTES >> 20} MiB for this format")


class NotADetectorError(ValueError):
    """A sound file that holds something else, as the releases' rescoring classifiers do."""


def unread_format(what: str) -> ValueError:
    """For a detector that a folder must not skip in silence."""
    return ValueError(
        f"this is {what}; the formats that are read are those of voc-release4, voc-release5, "
        "OpenCV's dpm module and dlib"
    )


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put the file's name before any complaint about its contents."""
    try:
        yield
    except ValueError as error:
        kind = NotADetectorError if isinstance(error, NotADetectorError) else ValueError
        raise kind(f"{path}: {error}") from error
