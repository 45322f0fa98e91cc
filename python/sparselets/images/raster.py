"""Maps and other rasters, through rasterio: read in parts, and with their no-data masks."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from .. import _core
from .._typing import Array, PathLike
from .files import image_size, quietly, read_header
from .levels import Scale, choose_scale
from .pixels import as_rgb, colour_bands, is_no_data

_SUFFIXES = (".tif", ".tiff", ".jp2")
# No others: some of GDAL's formats only point to other files, or to servers.
_DRIVERS = ["GTiff", "JP2OpenJPEG", "PNG", "JPEG", "WEBP", "BMP", "GIF"]
_MAX_SIDE = 1 << 20
_CACHE_BYTES = 128 << 20  # GDAL's own would be a twentieth of the machine's memory
_STRIP_PIXELS = 1 << 22  # read at once
_SAMPLE_PIXELS = 1 << 21  # from which the brightness scale is chosen
_PATCH = 32  # pixels a side


class Area(NamedTuple):
    """Half-open, in pixels."""

    left: int
    top: int
    right: int
    bottom: int


def import_rasterio() -> Any:
    try:
        import rasterio
    except ImportError:
        raise ValueError("maps need rasterio; install sparselets with its 'geo' extra") from None
    return rasterio


@contextmanager
def open_dataset(source: PathLike | bytes) -> Iterator[Any]:
    """A file, or a file's content, as rasterio's dataset. GDAL's errors become ValueErrors."""
    rasterio = import_rasterio()
    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), ExitStack() as stack:
            if isinstance(source, bytes):
                name = stack.enter_context(rasterio.MemoryFile(io.BytesIO(source))).name
            else:
                os.stat(name := os.path.abspath(source))
            with quietly():  # it warns of a missing georeference
                dataset = stack.enter_context(rasterio.io.DatasetReader(name, driver=_DRIVERS))
            yield dataset
    except rasterio.errors.RasterioIOError as error:
        raise ValueError(f"damaged, cut short or no raster ({error.__cause__ or error})") from None


def may_be_raster(name: PathLike) -> bool:
    return os.fspath(name).lower().endswith(_SUFFIXES) and find_spec("rasterio") is not None


def needs_windows(path: PathLike) -> bool:
    """Whether this is a raster with more pixels than can be read at once."""
    if may_be_raster(path) and os.path.isfile(path):
        with suppress(OSError, ValueError):  # reading it will say what is wrong
            if not os.fspath(path).lower().endswith(".jp2"):
                return math.prod(image_size(path)) > _core.MAX_PIXELS
            with open_dataset(path) as dataset:  # Pillow will not open so large a picture
                return math.prod(dataset.shape) > _core.MAX_PIXELS
    return False


def data_mask(source: PathLike | bytes) -> Array | None:
    """Which pixels of a map hold data. None if all do, or if GDAL cannot tell."""
    if not isinstance(source, bytes) and not os.path.isfile(source):  # a pipe is read only once
        return None
    with suppress(ValueError), open_dataset(source) as dataset:
        if _is_masked(dataset) and not _is_turned(source):
            return dataset.dataset_mask() > 0
    return None


def check_unturned(path: PathLike) -> None:
    """GDAL, and so every georeference, ignores the tag by which we turn pictures upright."""
    if _is_turned(path):
        raise ValueError("a map cannot have an orientation tag; save it upright")


class Raster:
    """An open dataset, of which any part can be read as 8-bit RGB on one brightness scale."""

    def __init__(self, dataset: Any) -> None:
        self.rows, self.cols = dataset.shape
        if max(dataset.shape) > _MAX_SIDE:
            raise ValueError(f"{self.cols} x {self.rows} is past the limit of {_MAX_SIDE:,} a side")
        if dataset.dtypes[0].startswith("complex"):
            raise ValueError(f"an image holds real numbers, got {dataset.dtypes[0]}")
        check_unturned(dataset.name)
        self._dataset = dataset
        self._bands = list(range(1, colour_bands(dataset.count) + 1))

    @property
    def area(self) -> Area:
        return Area(0, 0, self.cols, self.rows)

    def read(self, area: Area, reduction: int = 1) -> tuple[Array, Array | None]:
        """The pixels, each the mean of a square of `reduction`, and which of them hold data."""
        shape = [-(-(end - start) // reduction) for start, end in (area[1::2], area[::2])]
        pixels = np.empty((*shape, 3), np.uint8)
        valid = np.empty(shape, bool) if self._has_gaps else None
        top = 0
        for samples, mask in self._strips(area, reduction):
            strip = as_rgb(self._scale(samples))
            if reduction > 1:
                strip = np.asarray(Image.fromarray(strip).reduce(reduction))
            pixels[top : top + len(strip)] = strip
            if valid is not None:
                valid[top : top + len(strip)] = mask[::reduction, ::reduction]
            top += len(strip)
        return pixels, valid

    @property
    def _has_gaps(self) -> bool:
        return _is_masked(self._dataset) or self._dataset.dtypes[0].startswith("float")

    def _strips(self, area: Area, multiple: int = 1) -> Iterator[tuple[Array, Array]]:
        """Samples, with zero for no-data, and the mask of data. Heights are of this multiple."""
        dataset, width = self._dataset, area.right - area.left
        height = multiple * max(_STRIP_PIXELS // (width * multiple), 1)
        for top in range(area.top, area.bottom, height):
            window = (top, min(top + height, area.bottom)), (area.left, area.right)
            samples = np.empty((window[0][1] - top, width, len(self._bands)), dataset.dtypes[0])
            dataset.read(self._bands, window=window, out=np.moveaxis(samples, 2, 0))
            valid = np.broadcast_to(True, samples.shape[:2])
            if _is_masked(dataset):
                valid = dataset.dataset_mask(window=window) > 0
            if self._has_gaps and samples.itemsize > 1:
                gaps = is_no_data(samples, math.nan if dataset.nodata is None else dataset.nodata)
                valid = valid & ~gaps.all(axis=2)
                samples[gaps] = 0
            yield samples, valid

    @cached_property
    def _scale(self) -> Scale:
        dataset = self._dataset
        is_inverted = dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES"
        if dataset.colorinterp[0].name == "palette" and not is_inverted:
            colours = dataset.colormap(1)
            table = np.array([colours[i][:3] for i in range(len(colours))], np.uint8)
            return lambda samples: table.take(samples[..., 0], axis=0, mode="clip")
        depth = int(dataset.tags(1, "IMAGE_STRUCTURE").get("NBITS", 0)) or None
        is_bytes = dataset.dtypes[0] == "uint8"
        sample = np.zeros((1, 1, 1), np.uint8) if is_bytes else self._sample()
        scale = choose_scale(sample, depth, from_file=True)
        return (lambda samples: 255 - scale(samples)) if is_inverted else scale

    def _sample(self) -> Array:
        """A small picture with the raster's range: even samples, and each strip's brightest patch.

        The patches keep objects that are bright but rare, such as ships, within the scale.
        """
        step = math.isqrt(self.rows * self.cols // _SAMPLE_PIXELS) + 1
        parts = []
        for samples, valid in self._strips(self.area, step):
            even = samples[::step, ::step][valid[::step, ::step]]
            parts += [np.resize(even, (-(-len(even) // _PATCH), _PATCH, len(self._bands)))]
            parts += [_brightest_patch(samples)]
        return np.concatenate(parts)


def _brightest_patch(samples: Array) -> Array:
    grid = np.maximum.reduce(list(np.moveaxis(samples[::4, ::4], 2, 0)))
    # The least of four neighbours, so that a hot pixel does not win.
    grid = np.minimum(grid, np.roll(grid, 1, axis=0))
    grid = np.minimum(grid, np.roll(grid, 1, axis=1))
    centre = np.unravel_index(grid.argmax(), grid.shape)
    rows, cols = ((4 * at + np.arange(_PATCH) - _PATCH // 2) for at in centre)
    return samples[np.ix_(rows % samples.shape[0], cols % samples.shape[1])]


def _is_masked(dataset: Any) -> bool:
    flags = {flag.name for flag in dataset.mask_flag_enums[0]}
    # Outside maps, a fourth band that is called alpha often holds something else.
    return "all_valid" not in flags and ("alpha" not in flags or dataset.crs is not None)


def _is_turned(source: PathLike | bytes) -> bool:
    with suppress(ValueError):  # what only GDAL reads is never turned
        return read_header(source).orientation != 1
    return False
