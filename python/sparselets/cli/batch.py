"""Runs one job over many image files, here or on a Dask cluster, in order and in bounded memory."""

import io
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from .._typing import Array
from ..images import decode_image, map_images, read_image

R = TypeVar("R")

_CONNECT_SECONDS = 15


def run(
    job: Callable[[Array], R], paths: Iterable[Path], scheduler: str | None = None
) -> Iterator[tuple[Path, R | Exception]]:
    """Each path with the job's result, or with the error that says why it has none."""
    if scheduler is not None:
        return _on_cluster(job, paths, scheduler)
    return map_images(lambda path: (path, _attempt(job, path, lambda: read_image(path))), paths)


def _attempt(job: Callable[[Array], R], path: object, read: Callable[[], Array]) -> R | Exception:
    try:
        image = read()
    except (OSError, ValueError) as error:
        return error
    try:
        return job(image)
    except ValueError as error:
        return ValueError(f"{path}: {error}")


def _on_cluster(
    job: Callable[[Array], R], paths: Iterable[Path], scheduler: str
) -> Iterator[tuple[Path, R | Exception]]:
    try:
        from distributed import Client, WorkerPlugin
    except ImportError:
        raise ValueError(
            "--scheduler needs Dask; install sparselets with its 'cluster' extra"
        ) from None

    # A plugin reaches each worker once, also one that joins later, and survives the loss of any.
    class Holder(WorkerPlugin):
        def __init__(self, job: Callable[[Array], R]) -> None:
            self.job = job

    name = f"sparselets-{uuid.uuid4().hex}"
    with Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
        client.register_plugin(Holder(job), name=name)
        pending: deque[tuple[Path, Any]] = deque()

        def collect() -> tuple[Path, R | Exception]:
            path, future = pending.popleft()
            return path, future if isinstance(future, Exception) else future.result()

        try:
            window = 8
            for i, path in enumerate(paths):
                if i % 64 == 0:
                    window = max(4 * sum(client.nthreads().values()), 8)
                try:
                    # Workers need not share this machine's files.
                    future = client.submit(
                        _on_worker, name, str(path), path.read_bytes(), pure=False
                    )
                except OSError as error:
                    future = error
                pending.append((path, future))
                while len(pending) >= window:
                    yield collect()
            while pending:
                yield collect()
        finally:
            client.unregister_worker_plugin(name)


def _on_worker(plugin: str, path: str, content: bytes) -> Any:
    from distributed import get_worker

    from .. import _core

    # Dask gives each of a worker's threads an image.
    _core.set_serial(True)
    holder: Any = get_worker().plugins[plugin]
    return _attempt(holder.job, path, lambda: decode_image(io.BytesIO(content), path))
