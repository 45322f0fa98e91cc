"""PNG, PPM and JPEG 2000 of more than 8 bits, of which Pillow keeps only the high byte."""

import os
import struct
from typing import Any, BinaryIO

import numpy as np

from .._typing import Array
from .pixels import from_array


def decode(picture: Any, file: BinaryIO) -> Array | None:
    """The RGB or RGBA bytes of a file that Pillow has opened, or None if it can decode them."""
    if picture.format == "PNG" and ";16" in picture.tile[0].args:
        return _png(file)
    if picture.format == "PPM" and picture.mode == "RGB":
        return _ppm(picture, file)
    if picture.format == "JPEG2000" and picture.mode in ("LA", "RGB", "RGBA"):
        import imagecodecs

        file.seek(0)
        return _with_alpha(imagecodecs.jpeg2k_decode(file.read()))
    return None


def png_chunk(file: BinaryIO, wanted: bytes) -> bytes:
    """The content of a chunk, wherever it lies; empty if there is none."""
    file.seek(8)
    while len(head := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        if kind == wanted:
            return file.read(length)
        file.seek(length + 4, os.SEEK_CUR)
    return b""


def _png(file: BinaryIO) -> Array:
    import imagecodecs

    depth = max(png_chunk(file, b"sBIT")[:3], default=None)
    file.seek(0)
    return _with_alpha(np.atleast_3d(imagecodecs.png_decode(file.read())), depth)


def _with_alpha(samples: Array, depth: int | None = None) -> Array:
    colours = from_array(samples, depth)
    if samples.shape[2] % 2:
        return colours
    return np.dstack([colours, from_array(samples[..., -1])[..., 0]])


def _ppm(picture: Any, file: BinaryIO) -> Array | None:
    tile = picture.tile[0]
    if tile.codec_name != "ppm" or tile.args[-1] != 0xFFFF:  # Pillow scales by any other maximum
        return None
    file.seek(tile.offset)
    length = 6 * picture.width * picture.height
    if len(content := file.read(length)) < length:
        raise ValueError("the file is truncated")
    return from_array(np.frombuffer(content, ">u2").reshape(picture.height, picture.width, 3))
