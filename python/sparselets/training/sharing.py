"""Shares the tasks of training with a Dask cluster."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from .._typing import Array, ImageLike
from ..images import as_image, is_path
from ..images.files import decode_image
from ..runtime import serial_blas

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class _EncodedImage:
    """A file's bytes, which are decoded whenever its pixels are needed."""

    name: str
    content: bytes
    shape: tuple[int, int, int]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return decode_image(io.BytesIO(self.content), self.name)


def portable(image: ImageLike, size: Sequence[int]) -> ImageLike:
    """An image of this width and height, in a small form that another machine can read."""
    if not is_path(image):
        return as_image(image)
    return _EncodedImage(str(image), Path(image).read_bytes(), (size[1], size[0], 3))


def check_cluster(address: str) -> None:
    """Fails at once, rather than after the work that is done here."""
    from ..cluster import connected

    with connected(address):
        pass


def on_cluster(
    address: str, work: Callable[[T], R], items: Iterable[T], name: Callable[[T], str]
) -> Iterator[R]:
    """`work(item)` for each, in order. `work` is sent once, with all that it refers to."""
    from ..cluster import map_on_cluster

    for _, result in map_on_cluster(address, _on_worker, work, items, name, lambda item: item):
        if isinstance(result, Exception):
            raise result
        yield result


def _on_worker(work: Callable[[T], R], _name: str, item: T) -> R:
    # As is Dask's own default. It is not lifted, since the worker's other threads rely on it too.
    serial_blas()
    return work(item)
