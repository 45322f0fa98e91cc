"""The colour of each class."""

import colorsys
import hashlib
from functools import lru_cache

import numpy as np
from PIL import ImageColor

from ..detection.annotation import class_key

Colour = tuple[int, ...]

# The published models' classes get colours that are far apart, which a hash cannot promise.
_CLASS_COLOURS = {
    "aeroplane": "#ff6d00",
    "bicycle": "#00e5ff",
    "bird": "#ff4fa3",
    "boat": "#ffab40",
    "bottle": "#76ff03",
    "bus": "#d500f9",
    "car": "#ffd600",
    "cat": "#b388ff",
    "chair": "#00c853",
    "cow": "#ff8a80",
    "diningtable": "#7c1fd1",
    "dog": "#1de9b6",
    "horse": "#1456e0",
    "motorbike": "#c6ff8a",
    "person": "#d81b3c",
    "pottedplant": "#ffb3e6",
    "sheep": "#80d8ff",
    "sofa": "#9a4a00",
    "train": "#00766c",
    "tvmonitor": "#40a4ff",
}
DISTINCT = [ImageColor.getrgb(colour) for colour in _CLASS_COLOURS.values()]


@lru_cache(1024)
def class_colour(name: str) -> Colour:
    """Depends on the name alone, so it is the same in every model and process."""
    name = class_key(name)
    if name in _CLASS_COLOURS:
        return ImageColor.getrgb(_CLASS_COLOURS[name])
    hue, saturation, value = hashlib.sha256(name.encode(errors="replace")).digest()[:3]
    shares = colorsys.hsv_to_rgb(hue / 256, 0.6 + saturation / 640, 0.75 + value / 1024)
    return tuple(round(255 * share) for share in shares)


def ink_on(colour: Colour) -> Colour:
    """Black or white, whichever has the higher WCAG contrast: at least 4.5 to 1."""
    linear = ((np.array(colour) / 255 + 0.055) / 1.055) ** 2.4
    return (0, 0, 0) if linear @ [0.2126, 0.7152, 0.0722] > 0.179 else (255, 255, 255)
