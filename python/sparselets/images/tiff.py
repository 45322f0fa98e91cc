"""TIFF files, by tifffile: Pillow misreads or refuses many that GDAL and microscopes write."""

import io
import re
import struct
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import TiffImagePlugin
from tifffile import COMPRESSION, PHOTOMETRIC

from .._typing import Array
from . import orientation
from .pixels import check_size, colour_bands, from_array, is_no_data

_WINDOWS = "; with the 'geo' extra, the detect command reads larger rasters in windows"
_PLAIN_COLOURS = (
    PHOTOMETRIC.MINISWHITE,
    PHOTOMETRIC.MINISBLACK,
    PHOTOMETRIC.RGB,
    PHOTOMETRIC.PALETTE,
)
_SCANNER_CODECS = (
    COMPRESSION.CCITTRLE,
    COMPRESSION.CCITTFAX3,
    COMPRESSION.CCITTFAX4,
    COMPRESSION.OJPEG,
)


def header(file: BinaryIO) -> orientation.Header:
    with tifffile.TiffFile(file, name="image") as tiff:
        page = _main_page(tiff)
        return orientation.Header(page.imagelength, page.imagewidth, _orientation(page))


def decode(file: BinaryIO) -> Array:
    with tifffile.TiffFile(file, name="image") as tiff:
        page = _main_page(tiff)
        check_size(page.imagelength, page.imagewidth, _WINDOWS)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if page.compression != COMPRESSION.NONE and max(ends) > tiff.filehandle.size:
            raise ValueError("the file is truncated")
        if not _needs_pillow(page):
            return orientation.upright(_to_rgb(page), _orientation(page))
        # Pillow opens the page that the header points to.
        file.seek(0)
        content = bytearray(file.read())
        struct.pack_into(tiff.tiff.offsetformat, content, tiff.tiff.offsetsize, page.offset)
    with TiffImagePlugin.TiffImageFile(io.BytesIO(content)) as picture:
        return np.asarray(picture.convert("RGB"))


def _main_page(tiff: tifffile.TiffFile) -> Any:
    """The largest page. The others are thumbnails, overviews and masks."""
    pages = list(_with_children(tiff.pages))
    if not pages:
        raise ValueError("the file is truncated, or holds no picture")
    pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages
    areas = [page.imagelength * page.imagewidth for page in pages]
    main = pages[areas.index(max(areas))]
    # ImageJ writes one page header for all of a large stack.
    declared = (tiff.imagej_metadata or {}).get("images", 1) // main.samplesperpixel
    count = max(areas.count(max(areas)), main.imagedepth, declared)
    if count > 1:
        raise ValueError(f"a stack of {count} pages, not one picture; save each page as a file")
    return main


def _with_children(pages: Iterable[Any]) -> Iterator[Any]:
    """Cameras and scanners put a thumbnail first, and the picture in a directory below it."""
    for entry in pages:
        yield (page := entry.aspage())
        if page.subifds:
            yield from (child.aspage() for child in page.pages)


def _orientation(page: Any) -> int:
    of_file = page.parent.pages.first.tags.valueof(orientation.TAG) if page.is_subifd else None
    return orientation.parse(page.tags.valueof(orientation.TAG, of_file))


def _needs_pillow(page: Any) -> bool:
    """For CMYK, Lab and YCbCr, which tifffile does not convert, and for old scanners' codecs."""
    converted = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    return page.compression in _SCANNER_CODECS or not (
        converted or page.photometric in _PLAIN_COLOURS
    )


def _to_rgb(page: Any) -> Array:
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    bands = np.moveaxis(planes[..., 0], 0, 2) if len(planes) > 1 else planes[0]
    bands = bands[..., : colour_bands(bands.shape[2])]
    if page.photometric == PHOTOMETRIC.PALETTE:
        return from_array(page.colormap.T.take(bands[..., 0], axis=0))
    if page.tags.valueof("GDAL_NODATA") and bands.dtype.itemsize > 1:
        # A mark such as -9999 or 65535 is not part of the picture's range.
        bands[is_no_data(bands, float(page.tags.valueof("GDAL_NODATA").replace(",", ".")))] = 0
    pixels = from_array(bands, _declared_depth(page), from_file=True)
    return 255 - pixels if page.photometric == PHOTOMETRIC.MINISWHITE else pixels


def _declared_depth(page: Any) -> int | None:
    if isinstance(page.bitspersample, tuple):  # such as 5, 6, 5, which tifffile scales to bytes
        return None
    if page.bitspersample < 16:
        return int(page.bitspersample)
    if significant := re.search(r'SignificantBits="(\d+)"', page.description):  # OME-TIFF
        return int(significant[1])
    # Some writers give the brightest sample here, which may be a hot pixel.
    most = int(np.max(page.tags.valueof("MaxSampleValue", 0)))
    return most.bit_length() if most and (most + 1).bit_count() == 1 else None
