"""Saved drawings of results carry a mark, so that they are never taken for photographs."""

import os
import struct
import zlib

from PIL import PngImagePlugin

from .._typing import Array, PathLike

DRAWN_IMAGE, DRAWN_VIDEO = ".result.png", ".result.mp4"

_SOFTWARE = "sparselets"
_PNG_HEADER = 33  # bytes: the signature and the IHDR chunk


def encode_drawing(pixels: Array) -> bytes:
    """A PNG file whose Software tag names this package."""
    from imagecodecs import PNG, png_encode

    # Twice as fast as Pillow's fastest, for a file an eighth larger.
    png = bytes(png_encode(pixels, level=1, strategy=PNG.STRATEGY.RLE, filter=PNG.FILTER.UP))
    tag = b"tEXtSoftware\0" + _SOFTWARE.encode()
    chunk = struct.pack(">I", len(tag) - 4) + tag + struct.pack(">I", zlib.crc32(tag))
    return png[:_PNG_HEADER] + chunk + png[_PNG_HEADER:]


def is_drawing(path: PathLike) -> bool:
    """Whether `--draw` or Matplotlib saved this file, by its name or its header."""
    name = os.fspath(path).lower()
    if name.endswith((DRAWN_IMAGE, DRAWN_VIDEO)):
        return True
    if not name.endswith(".png") or not os.path.isfile(path):
        return False
    try:
        with PngImagePlugin.PngImageFile(os.fspath(path)) as picture:
            return str(picture.info.get("Software")).startswith((_SOFTWARE, "Matplotlib"))
    except (OSError, SyntaxError, ValueError):  # reading it will say what is wrong
        return False
