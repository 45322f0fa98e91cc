"""The one entry point for images: any file or array becomes upright 8-bit RGB.

docs/images.md states the rules.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from .._typing import Array, ImageLike
from ..runtime import thread_map
from .files import from_picture
from .files import image_size as image_size
from .files import read_image as read_image
from .folders import find_images
from .pixels import from_array

R = TypeVar("R")

_LARGE_PIXELS = 500_000  # one thread takes about a second, which Ctrl-C would have to wait for


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_image(image: ImageLike) -> Array:
    """A path, PIL image, array or tensor as uint8 (H, W, 3) with contiguous rows."""
    if is_path(image):
        return read_image(image)
    if isinstance(image, Image.Image):
        return from_picture(image)
    return from_array(_to_numpy(image))


def list_images(images: Any) -> list[ImageLike]:
    """One image, a folder, or a collection of either, as a list that is not yet decoded."""
    if images is None or isinstance(images, bytes | bytearray):
        raise _not_an_image(images)
    rank = getattr(images, "ndim", None)
    single = is_path(images) or isinstance(images, Image.Image) or rank == 2
    items = [images] if single or (rank == 3 and images.shape[2] <= 4) else images
    found: list[ImageLike] = []
    for item in items:
        found += find_images(item) if is_path(item) and os.path.isdir(item) else [item]
    if not found:
        raise ValueError(f"no images in {images}" if is_path(images) else "no images were given")
    return found


def spread(items: Sequence[R], limit: int) -> list[R]:
    """At most `limit` items, evenly spaced: sorted files tend to come class by class."""
    count = min(limit, len(items))
    return [items[i * len(items) // count] for i in range(count)]


def map_images(
    work: Callable[[ImageLike], R], images: Iterable[ImageLike], zoom: float = 1
) -> Iterator[R]:
    """Lazily map `work` on all threads. Large images take turns, which bounds the memory."""
    return thread_map(work, images, alone=lambda image: is_large(image, zoom))


def is_large(image: ImageLike, zoom: float = 1) -> bool:
    try:
        if is_path(image):
            # A pipe can be read only once.
            shape: Sequence[int] = image_size(image) if os.path.isfile(image) else ()
        else:
            shape = image.size if isinstance(image, Image.Image) else np.shape(image)
    except (OSError, ValueError):  # reading it will say what is wrong
        return False
    return math.prod(shape[:2]) * max(zoom, 1) ** 2 > _LARGE_PIXELS


def _to_numpy(image: Any) -> Array:
    if hasattr(image, "detach"):
        image = image.detach().cpu()
        image = image.float() if image.is_floating_point() else image
    if isinstance(image, bytes | bytearray):
        raise _not_an_image(image)
    pixels = np.asarray(image)
    if pixels.dtype == object and pixels.ndim == 0:
        raise _not_an_image(image)
    return pixels.astype(np.float32) if pixels.dtype.name == "bfloat16" else pixels


def _not_an_image(value: object) -> ValueError:
    if value is None:
        given = "None, which cv2.imread returns for a file that it cannot read"
    elif isinstance(value, bytes | bytearray):
        given = f"{type(value).__name__}; decode them with PIL.Image.open(io.BytesIO(data))"
    else:
        given = type(value).__name__
    return ValueError(f"an image is a path, a PIL image or an array, got {given}")
