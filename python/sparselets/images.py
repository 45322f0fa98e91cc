"""The one entry point for images: any file or array becomes upright 8-bit RGB."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from . import _core
from ._typing import Array, ImageLike, PathLike
from .runtime import thread_map

R = TypeVar("R")

SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .tif .tiff .bmp .gif .webp .avif .jp2 .ppm .pgm .pbm .pnm".split()  # noqa: SIM905
)
_LARGE_PIXELS = 500_000  # one thread takes about a second, which Ctrl-C would have to wait for
_warning_filters = threading.Lock()


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def read_image(path: PathLike) -> Array:
    """Read a file as uint8 (H, W, 3) RGB, turned upright by its EXIF orientation."""
    with open(path, "rb") as file:
        return decode_image(file, path)


def image_size(path: PathLike) -> tuple[int, int]:
    """The rows and columns of the upright picture, from the file's header."""
    with open(path, "rb") as file:
        try:
            with _open(file) as picture:
                # Pillow gives a TIFF's size upright already.
                sideways = picture.format != "TIFF" and picture.getexif().get(274) in (5, 6, 7, 8)
                return picture.size if sideways else (picture.height, picture.width)
        except UnidentifiedImageError:
            raise ValueError(f"{path}: not an image, or in an unknown format") from None


def decode_image(file: BinaryIO, name: PathLike) -> Array:
    try:
        with _open(file) as picture:
            _check_size(picture.height, picture.width)
            ImageOps.exif_transpose(picture, in_place=True)
            return np.require(_from_picture(picture), requirements=["C", "W"])
    except UnidentifiedImageError:
        raise ValueError(f"{name}: not an image, or in an unknown format") from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        raise ValueError(f"{name}: {error}") from error


def as_image(image: ImageLike) -> Array:
    """A path, PIL image or array as uint8 (H, W, 3) with contiguous rows."""
    if is_path(image):
        return read_image(image)
    if isinstance(image, Image.Image):
        _check_size(image.height, image.width)
        return _from_picture(ImageOps.exif_transpose(image))
    return _from_array(np.asarray(image))


def find_images(folder: PathLike) -> Iterator[Path]:
    """Image files in a folder and below it, in a stable order, without hidden ones."""
    for name in sorted(os.listdir(folder)):
        path = Path(folder, name)
        if is_hidden(name):
            continue
        if path.is_dir():
            # A link back up the tree would never end.
            if not (path.is_symlink() and Path(folder).resolve().is_relative_to(path.resolve())):
                yield from find_images(path)
        elif path.suffix.lower() in SUFFIXES:
            yield path


def list_images(images: Any) -> list[ImageLike]:
    """One image, a folder, or a collection of either, as a list that is not yet decoded."""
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


def map_images(work: Callable[[ImageLike], R], images: Iterable[ImageLike]) -> Iterator[R]:
    """Lazily map `work` on all threads. Large images take turns, which bounds the memory."""
    return thread_map(work, images, alone=is_large)


def is_large(image: ImageLike) -> bool:
    if not is_path(image):
        shape = image.size if isinstance(image, Image.Image) else np.shape(image)
        return bool(np.prod(shape[:2]) > _LARGE_PIXELS)
    try:
        with _open(image) as picture:
            return picture.width * picture.height > _LARGE_PIXELS
    except Exception:  # reading it will say what is wrong
        return False


def _open(file: Any) -> Image.Image:
    with _warning_filters, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        return Image.open(file)


def _check_size(rows: int, cols: int) -> None:
    if rows == 0 or cols == 0:
        raise ValueError(f"the image is empty: {cols} x {rows} pixels")
    if rows * cols > _core.MAX_PIXELS:
        raise ValueError(f"{cols} x {rows} pixels is past the limit of {_core.MAX_PIXELS:,}")


def _from_picture(picture: Image.Image) -> Array:
    # Pillow's own conversion would clip these modes to white.
    if picture.mode.startswith(("I", "F")):
        pixels = np.asarray(picture)
        if picture.mode == "I" and pixels.min() >= 0 and 255 < pixels.max() < 1 << 16:
            pixels = pixels.astype(np.uint16)
        return _from_array(pixels)
    if picture.mode == "P":
        picture = picture.convert("RGBA")
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def _from_array(pixels: Array) -> Array:
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim == 3 and pixels.shape[2] > 4 and pixels.shape[0] in (1, 2, 3, 4):
        raise ValueError(
            f"an image of shape {pixels.shape} has its channels first; "
            "pass (height, width, channels), for example with transpose(1, 2, 0)"
        )
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4:
        raise ValueError(
            f"an image has shape (height, width) or (height, width, 1 to 4), got {pixels.shape}"
        )
    _check_size(*pixels.shape[:2])
    pixels = _to_bytes(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1])
    if pixels.shape[2] == 1:
        return np.repeat(pixels, 3, axis=2)
    packed = pixels.strides[1:] == (3, 1) and abs(pixels.strides[0]) >= 3 * pixels.shape[1]
    return pixels if packed else np.ascontiguousarray(pixels)


def _to_bytes(pixels: Array) -> Array:
    kind, size = pixels.dtype.kind, pixels.dtype.itemsize
    if kind == "u" and size <= 2:
        return pixels if size == 1 else (pixels >> 8).astype(np.uint8)
    if kind == "b":
        return pixels * np.uint8(255)
    if kind not in "iuf":
        raise ValueError(f"an image holds real numbers, got {pixels.dtype}")
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("the image holds NaN or infinity")
    if kind != "f":
        if low < 0 or high > 255:
            raise ValueError(
                f"{pixels.dtype} pixels must lie in 0..255, got {low:g}..{high:g}; "
                "pass 16-bit pictures as uint16"
            )
        return pixels.astype(np.uint8)
    white = 1.0 if high <= 1.5 else 255.0
    # Resampling overshoots in proportion to the contrast; standardising goes much further.
    if low < -0.5 * min(white, max(high, 0.01)) or high > 1.5 * white:
        raise ValueError(
            f"float pixels must lie in 0..1 or 0..255, got {low:g}..{high:g}; "
            "undo any normalisation"
        )
    scaled = np.multiply(pixels, 255 / white, dtype=np.float32)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
