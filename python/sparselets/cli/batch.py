"""Runs one job over many images or frames, here or on a cluster, in order and in bounded memory."""

import io
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar, cast

from PIL import Image

from .. import _core
from .._typing import Array
from ..images import is_large
from ..images.files import decode_image, read_image
from ..images.raster import data_mask, may_be_raster
from ..io.video import Frame
from ..runtime import get_num_threads, thread_map
from .jobs import Job

R = TypeVar("R")

_BRIEF_SECONDS = 0.8  # Ctrl-C waits for the frames that other threads have begun

# Now, not on a worker thread, where Pillow would take a failed import for an unknown format.
Image.preinit()


def run(
    job: Callable[[Array], R], paths: Iterable[Path], scheduler: str | None = None, zoom: float = 1
) -> Iterator[tuple[Path, R | Exception]]:
    """Each path with the job's result, or with the error that says why it has none.

    `zoom` is how much the job enlarges an image.
    """
    if scheduler is None:
        return thread_map(
            lambda path: (path, _attempt(job, path, path)),
            paths,
            alone=lambda path: is_large(path, zoom),
        )
    from ..cluster import map_on_cluster

    # Workers need not share this machine's files.
    return map_on_cluster(scheduler, _on_worker, job, paths, str, Path.read_bytes)


def run_frames(
    job: Callable[[Array], R], frames: Iterable[Frame], path: Path, scheduler: str | None = None
) -> Iterator[tuple[Frame, R | Exception]]:
    """As `run`, for the frames of the video at `path`."""

    def name(frame: Frame) -> str:
        return f"{path}, frame {frame.number}"

    if scheduler is not None:
        from ..cluster import map_on_cluster

        return map_on_cluster(scheduler, _on_worker, job, frames, name, lambda f: f.pixels)
    threads = get_num_threads()
    brief = False

    # A frame to a thread is quickest, as decoding then overlaps the work. Frames take turns on
    # all threads until one has shown that a thread would not be busy with it for long.
    def work(frame: Frame) -> tuple[Frame, R | Exception]:
        nonlocal brief
        start = time.perf_counter()
        result = _attempt(job, name(frame), frame.pixels)
        brief = brief or (time.perf_counter() - start) * threads < _BRIEF_SECONDS
        return frame, result

    return thread_map(work, frames, alone=lambda _: not brief)


def _attempt(
    job: Callable[[Array], R], name: str | Path, content: Path | bytes | Array
) -> R | Exception:
    try:
        image = _pixels(name, content)
        try:
            if isinstance(job, Job) and isinstance(content, Path | bytes) and may_be_raster(name):
                return cast(R, job(image, data_mask(content)))
            return job(image)
        except ValueError as error:
            return ValueError(f"{name}: {error}")
    except MemoryError:
        return ValueError(f"{name}: too large for the memory that is free")
    except (OSError, ValueError) as error:
        return error


def _pixels(name: str | Path, content: Path | bytes | Array) -> Array:
    if isinstance(content, bytes):
        return decode_image(io.BytesIO(content), name)
    return read_image(content) if isinstance(content, Path) else content


def _on_worker(job: Callable[[Array], R], name: str, content: bytes | Array) -> R | Exception:
    _core.set_serial(True)  # Dask gives each of a worker's threads an image
    return _attempt(job, name, content)
