"""Work on some of the training images, each of which is read only when its turn comes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from .._typing import Array, ImageLike
from ..images import as_image, is_large
from ..runtime import thread_map

R = TypeVar("R")


def map_numbered(
    work: Callable[[int, Array], R], images: Sequence[ImageLike], numbers: Iterable[int]
) -> Iterator[R]:
    """`work(number, pixels)` for some of the images, lazily and in order."""
    return thread_map(
        lambda i: work(i, as_image(images[i])), numbers, alone=lambda i: is_large(images[i])
    )
