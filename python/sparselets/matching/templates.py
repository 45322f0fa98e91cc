"""Templates and masks as users give them become pixels and a mask of 0 and 1."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from .._typing import Array
from ..images import as_image, is_path


class Template(NamedTuple):
    name: str
    pixels: Array
    """Uint8 (H, W, 3)."""
    mask: Array
    """Uint8 (H, W): 1 where a pixel counts."""


def read_templates(given: Any, mask: Any) -> list[Template]:
    """One template, a list of them, or a dictionary of them by name, with their masks."""
    if isinstance(given, Mapping):
        names, images = [str(name) for name in given], list(given.values())
    else:
        images = list(given) if _is_several(given) else [given]
        names = _names(images)
    if isinstance(mask, Mapping):
        if unknown := [name for name in mask if str(name) not in names]:
            raise ValueError(f"there are masks for {unknown}, but the templates are {names}")
        by_name = {str(name): value for name, value in mask.items()}
        masks = [by_name.get(name) for name in names]
    else:
        masks = list(mask) if _is_several(mask) else [mask] * len(images)
    if len(masks) != len(images):
        raise ValueError(
            f"each template needs its own mask, or None; got {len(masks)} for {len(images)}"
        )
    return [_template(*item) for item in zip(names, images, masks, strict=True)]


def _is_several(value: Any) -> bool:
    """A list of rows of numbers is one picture."""
    if not isinstance(value, list | tuple):
        return getattr(value, "ndim", None) == 4
    return not value or not isinstance(value[0], list | tuple)


def _names(images: list[Any]) -> list[str]:
    """A file's name without its suffix, or its whole path if two have the same."""
    names = [Path(image).stem if is_path(image) else str(i) for i, image in enumerate(images)]
    return [
        str(image) if is_path(image) and names.count(name) > 1 else name
        for name, image in zip(names, images, strict=True)
    ]


def _template(name: str, image: Any, mask: Any) -> Template:
    pixels, kept = _with_opacity(image)
    if mask is not None:
        chosen = _mask(mask)
        if chosen.shape != kept.shape:
            raise ValueError(
                f"template {name!r} has {kept.shape[1]} x {kept.shape[0]} pixels, "
                f"but its mask has {chosen.shape[1]} x {chosen.shape[0]}"
            )
        kept = kept & chosen
    return Template(name, np.array(pixels, order="C"), np.array(kept, np.uint8, order="C"))


def _with_opacity(image: Any) -> tuple[Array, Array]:
    """A picture's own colours, and where it is neither transparent nor masked."""
    if isinstance(image, np.ma.MaskedArray):
        pixels, opaque = _with_opacity(image.filled(0))
        return pixels, opaque & ~np.atleast_3d(np.ma.getmaskarray(image)).any(axis=2)
    pixels = as_image(image)
    if is_path(image) or isinstance(image, Image.Image):
        layers = _transparent_layers(image)
        if layers is not None:
            return layers[..., :3], _upper_half(layers[..., 3])
    elif np.ndim(image) == 3 and np.shape(image)[2] in (2, 4):
        return pixels, _upper_half(np.asarray(image)[..., -1])
    return pixels, np.ones(pixels.shape[:2], bool)


def _transparent_layers(image: Any) -> Array | None:
    """Upright RGBA, if the file or PIL image has transparency. `as_image` lays it on white."""
    if is_path(image):
        try:
            with Image.open(image) as picture:
                return _transparent_layers(picture)
        except UnidentifiedImageError:  # a TIFF that only `as_image` reads
            return None
    if not image.has_transparency_data:
        return None
    return np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))


def _mask(mask: Any) -> Array:
    if is_path(mask) or isinstance(mask, Image.Image) or np.ndim(mask) != 2:
        pixels, opaque = _with_opacity(mask)
        return _upper_half(pixels.max(axis=2)) if opaque.all() else opaque
    return _upper_half(np.asarray(mask))


def _upper_half(values: Array) -> Array:
    """Where the values are more than half of their largest, whatever their range."""
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise ValueError("a mask holds truth values or finite numbers")
    return np.asarray(values > values.max(initial=0) / 2)
