"""Labelled boxes over a picture, drawn with Pillow: for figures, saved pictures and video."""

import colorsys
import hashlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from .._typing import Array
from ..detection.annotation import class_key
from ..detection.results import Detections
from ..text import printable

if TYPE_CHECKING:
    from ..scenes.classifier import SceneClassifier

Colour = tuple[int, ...]

LONGEST_SIDE = 2000  # pixels of a still picture that are drawn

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
_CROWD = 15  # boxes
_MOST_COVERED = 0.35  # of the picture, by labels
_LABEL_ROWS, _LABEL_COLUMNS = 16, 4  # how far a label may move from its box, in its own sizes


@dataclass(frozen=True)
class Mark:
    """A box to draw, in the coordinates of the given pixels."""

    box: Array
    label: str
    colour: Colour
    parts: Array | Sequence[Array] = ()
    angle: float = math.nan
    """Degrees anticlockwise from the right."""
    outline: Array | None = None
    """The (n, 2) corners of a shape, which is drawn in place of the box around it."""


def detections(
    pixels: Array, found: Detections, parts: bool = False, side: int | None = None
) -> Image.Image:
    """Boxes with their classes and their probabilities or, without those, their scores."""
    absent = np.full(len(found), np.nan)
    probabilities = absent if found.probabilities is None else found.probabilities
    angles = absent if found.angles is None else found.angles
    marks = []
    for i in np.argsort(-found.scores, kind="stable"):
        value = (
            f"{found.scores[i]:.2f}" if np.isnan(probabilities[i]) else f"{probabilities[i]:.0%}"
        )
        name = str(found.labels[i])
        shown = found.parts[i] if parts else ()
        marks.append(Mark(found.boxes[i], f"{name} {value}", class_colour(name), shown, angles[i]))
    return draw(pixels, marks, side)


def scene_parts(
    pixels: Array, classifier: "SceneClassifier", count: int = 5, side: int | None = None
) -> Image.Image:
    """The picture's class, and the parts that spoke most for it, by rank."""
    label, boxes, _ = classifier.explain(pixels, count)
    frame = np.array([0, 0, pixels.shape[1], len(pixels)])
    whole = Mark(frame, str(label), class_colour(str(label)))
    colours = itertools.cycle(map(ImageColor.getrgb, _CLASS_COLOURS.values()))
    ranked = [Mark(box, str(rank), next(colours)) for rank, box in enumerate(boxes, 1)]
    return draw(pixels, [whole, *ranked], side)


def draw(pixels: Array, marks: Sequence[Mark], side: int | None = None) -> Image.Image:
    """A copy of the picture with the marks, which come best first.

    `side` is for still pictures: smaller ones are enlarged to it, and huge ones are reduced.
    """
    picture = _resized(Image.fromarray(pixels), side)
    scale = np.tile(np.divide(picture.size, pixels.shape[1::-1]), 2)
    # Lines and letters shrink in a crowd, but not in a video, where they would flicker.
    unit = max(picture.size) / 400 * (0.8 if side is None or len(marks) > _CROWD else 1)
    pen = ImageDraw.Draw(picture)
    limits = np.tile(picture.size, 2) - 1
    boxes = [np.rint(mark.box * scale - [0, 0, 1, 1]).clip(0, limits) for mark in marks]
    for mark, box in reversed(list(zip(marks, boxes, strict=True))):
        for part in mark.parts:
            _rectangle(pen, np.rint(part * scale), mark.colour, max(round(unit / 2), 1))
        width = max(round(1.4 * unit), 2)
        if mark.outline is None:
            _rectangle(pen, box, mark.colour, width)
        else:
            corners = (mark.outline * scale[:2] - 0.5).ravel().tolist()
            pen.line(corners + corners[:4], fill=mark.colour, width=width, joint="curve")
        if not math.isnan(mark.angle):
            _pointer(pen, box, mark, max(round(unit), 2))
    _labels(pen, picture.size, marks, boxes, _font(max(round(7.5 * unit), 11)))
    return picture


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


def place_label(
    box: Array, size: tuple[int, int], frame: tuple[int, int], taken: Array
) -> Array | None:
    """The free rectangle of `size` in the frame that is nearest to the box, if one is near."""
    (width, height), (x1, y1, x2, y2) = size, box
    if width > frame[0] or height > frame[1]:
        return None
    # Above the box, inside its top, below it and inside its bottom; then ever further away.
    edges = (y1 - height, y1, y2 + 1, y2 + 1 - height)
    touching = [(x, y) for y in edges for x in (x1, x2 + 1 - width)]
    for corners in (np.array(touching), np.add((x1, y1 - height), _steps(width, height))):
        inside = corners.clip(0, np.subtract(frame, size))
        places = np.hstack([inside, inside + size])
        left, top, right, bottom = places.T[..., None]
        across = (left < taken[:, 2]) & (right > taken[:, 0])
        free = ~np.any(across & (top < taken[:, 3]) & (bottom > taken[:, 1]), axis=1)
        if free.any():
            return places[free.argmax()]
    return None


@lru_cache(256)
def _steps(width: int, height: int) -> Array:
    """Moves by rows and half columns of labels, the shortest first."""
    across = np.arange(-2 * _LABEL_COLUMNS, 2 * _LABEL_COLUMNS + 1) * (width // 2 + 1)
    down = np.arange(-_LABEL_ROWS, _LABEL_ROWS + 1) * (height + 1)
    steps = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
    return steps[np.argsort(np.hypot(*steps.T), kind="stable")]


def _labels(
    pen: ImageDraw.ImageDraw,
    frame: tuple[int, int],
    marks: Sequence[Mark],
    boxes: Sequence[Array],
    font: ImageFont.FreeTypeFont,
) -> None:
    """The best marks choose first. One that finds no room has no label, rather than hide others."""
    margin, height = round(font.size / 4), sum(font.getmetrics())
    taken = np.empty((0, 4))
    placed = []
    for mark, box in zip(marks, boxes, strict=True):
        if (taken[:, 2:] - taken[:, :2]).prod(axis=1).sum() > _MOST_COVERED * math.prod(frame):
            break
        text = _shortened(printable(mark.label), font, frame[0] - 2 * margin)
        size = (math.ceil(font.getlength(text)) + 2 * margin, height)
        if (place := place_label(box, size, frame, taken)) is not None:
            taken = np.vstack([taken, place])
            placed.append((place, text, mark.colour))
            _leader(pen, place, box, mark.colour)
    for (x1, y1, x2, y2), text, colour in placed:
        pen.rectangle((x1, y1, x2 - 1, y2 - 1), fill=colour)
        pen.text((x1 + margin, y1), text, fill=ink_on(colour), font=font)


def _leader(pen: ImageDraw.ImageDraw, place: Array, box: Array, colour: Colour) -> None:
    """Ties a label that had to move away to its box."""
    if (place[:2] > box[2:] + 1).any() or (place[2:] < box[:2]).any():
        centre = (place[:2] + place[2:]) / 2
        pen.line([*centre, *centre.clip(box[:2], box[2:])], fill=colour)


def _shortened(text: str, font: ImageFont.FreeTypeFont, width: int) -> str:
    """Without its middle, as the score comes last."""
    half = min(len(text) // 2, 60)
    while half and font.getlength(text) > width:
        half -= 1
        text = f"{text[:half]}…{text[len(text) - half :]}"
    return text


def _rectangle(pen: ImageDraw.ImageDraw, box: Array, colour: Colour, width: int) -> None:
    pen.rectangle([*box[:2], *np.maximum(box[:2], box[2:])], outline=colour, width=width)


def _pointer(pen: ImageDraw.ImageDraw, box: Array, mark: Mark, width: int) -> None:
    """A line from the box's centre to its edge, at the mark's angle."""
    centre, turn = (box[:2] + box[2:]) / 2, math.radians(mark.angle)
    direction = np.array([math.cos(turn), -math.sin(turn)])
    length = ((box[2:] - centre) / np.abs(direction).clip(1e-9)).min()
    pen.line([*centre, *(centre + length * direction)], fill=mark.colour, width=width)
    pen.circle(tuple(centre), 1.3 * width, fill=mark.colour)


def _resized(picture: Image.Image, side: int | None) -> Image.Image:
    longest = max(picture.size)
    if side is None or side <= longest <= LONGEST_SIDE:
        return picture
    scale = (side if longest < side else LONGEST_SIDE) / longest
    size = (max(round(picture.width * scale), 1), max(round(picture.height * scale), 1))
    return picture.resize(size, Image.Resampling.BICUBIC, reducing_gap=1.5)


@lru_cache(16)
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, as Pillow's own has few letters. Importing matplotlib would take long."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin, "matplotlib is a dependency"
    path = Path(spec.origin).with_name("mpl-data") / "fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(path, size)
