"""Decoding image files and PIL images."""

import io
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from .._typing import Array, PathLike
from . import deep, orientation
from .folders import RAW_SUFFIXES, UNREAD_SUFFIXES
from .pixels import check_size, from_array

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_warning_filters = threading.Lock()


def read_image(path: PathLike) -> Array:
    """Read a file as uint8 (H, W, 3) RGB, turned upright by its EXIF orientation."""
    with open(path, "rb") as file:
        return decode_image(file if file.seekable() else io.BytesIO(file.read()), path)


def image_size(path: PathLike) -> tuple[int, int]:
    """The rows and columns of the upright picture, from the file's header."""
    return read_header(path).upright_size


def read_header(source: PathLike | bytes) -> orientation.Header:
    """Of a file, or of a file's content."""
    name = "" if isinstance(source, bytes) else source
    with (
        io.BytesIO(source) if isinstance(source, bytes) else open(name, "rb") as file,
        _decoding(name),
    ):
        if _is_tiff(file):
            from . import tiff

            return tiff.header(file)
        picture, turn = _open(file)
        return orientation.Header(picture.height, picture.width, turn)


def decode_image(file: BinaryIO, name: PathLike) -> Array:
    with _decoding(name):
        if _is_tiff(file):
            from . import tiff

            pixels = tiff.decode(file)
        else:
            picture, turn = _open(file)
            check_size(picture.height, picture.width)
            decoded = deep.decode(picture, file)
            picture = picture if decoded is None else Image.fromarray(decoded)
            pixels = orientation.upright(_to_rgb(picture), turn)
        return np.require(pixels, requirements=["C", "W"])


def from_picture(picture: Image.Image) -> Array:
    check_size(picture.height, picture.width)
    pixels = _to_rgb(picture)
    # Only now: loading turns a TIFF and removes its tag, and finds a PNG's if that comes last.
    with quietly():
        turn = orientation.of_picture(picture)
    return orientation.upright(pixels, turn)


@contextmanager
def _decoding(name: PathLike) -> Iterator[None]:
    """Any failure to decode becomes a ValueError that names the file."""
    suffix = os.path.splitext(name)[1].lower()
    try:
        if suffix in RAW_SUFFIXES:  # most would pass for a TIFF of their thumbnail
            raise UnidentifiedImageError
        yield
    except UnidentifiedImageError:
        if suffix in UNREAD_SUFFIXES:
            cause = f"{suffix[1:].upper()} photographs cannot be read; convert them to JPEG"
        else:
            cause = "not an image, or in an unknown format"
        raise ValueError(f"{name}: {cause}") from None
    except MemoryError:
        raise
    except Exception as error:  # the decoders raise many kinds
        raise ValueError(f"{name}: {error}") from error


@contextmanager
def quietly() -> Iterator[None]:
    """Pillow warns of damaged metadata, which is not needed, and of sizes within our own limit."""
    with _warning_filters, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _is_tiff(file: BinaryIO) -> bool:
    signature = file.read(4)
    file.seek(0)
    return signature in _TIFF_SIGNATURES


def _open(file: BinaryIO) -> tuple[Image.Image, int]:
    """The picture, not yet decoded, and its orientation."""
    with quietly():
        picture = Image.open(file)
        if picture.format == "PNG" and (exif := deep.png_chunk(file, b"eXIf")):
            picture.info["exif"] = exif
        return picture, orientation.of_picture(picture)


def _to_rgb(picture: Image.Image) -> Array:
    # Pillow's own conversion would clip these modes to white.
    if picture.mode.startswith(("I", "F")):
        return from_array(np.asarray(picture), from_file=True)
    # A TIFF's fourth band is often infrared.
    if picture.has_transparency_data and picture.format != "TIFF":
        layer = picture.convert("RGBA")
        picture = Image.new("RGB", layer.size, "white")
        picture.paste(layer, mask=layer)
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
