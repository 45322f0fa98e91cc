"""Labelled boxes over a picture: for arrays, figures, saved pictures and video."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageDraw

from .._typing import Array, ImageLike
from ..images import as_image
from .captions import caption, place_label
from .colours import DISTINCT, Colour, class_colour

if TYPE_CHECKING:
    from ..scenes.classifier import SceneClassifier

LONGEST_SIDE = 2000  # pixels of a still picture that are drawn, unless its boxes need more
_LONGEST_SIDE_EVER = 6000
_LEGIBLE_BOX = 24  # pixels
_CROWD = 15  # boxes
_MOST_COVERED = 0.1  # of the picture, by the labels of a crowd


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
    group: str = ""
    """The name under which it is counted where a legend replaces the labels."""


def draw(image: ImageLike, found: Any, labels: bool | Sequence[object] = True) -> Array:
    """A copy of the image, as uint8 RGB of the same size, with a box for each detection.

    Args:
        image: an array, a PIL image or a path.
        found: what a detector or a matcher found in it.
        labels: whether to write each box's class and its probability or score, or your own text
            for each box, such as the number of its track.
    """
    canvas = np.array(as_image(image))
    texts = None if isinstance(labels, bool | np.bool_) else labels
    labelled = texts is not None or bool(labels)
    _paint(canvas, _marks(found, texts), np.ones(2), still=False, labelled=labelled)
    return canvas


def detections(
    pixels: Array, found: Any, parts: bool = False, side: int | None = None, reduction: int = 1
) -> Image.Image:
    """Boxes with their classes and their probabilities or, without those, their scores."""
    return render(pixels, _marks(found, parts=parts), side, reduction)


def scene_parts(
    pixels: Array, classifier: "SceneClassifier", count: int = 5, side: int | None = None
) -> Image.Image:
    """The picture's class, and the parts that spoke most for it, by rank."""
    label, boxes, _ = classifier.explain(pixels, count)
    frame = np.array([0, 0, pixels.shape[1], len(pixels)])
    whole = Mark(frame, str(label), class_colour(str(label)))
    colours = itertools.cycle(DISTINCT)
    ranked = [Mark(box, str(rank), next(colours)) for rank, box in enumerate(boxes, 1)]
    return render(pixels, [whole, *ranked], side)


def render(
    pixels: Array, marks: Sequence[Mark], side: int | None = None, reduction: int = 1
) -> Image.Image:
    """A copy of the picture with the marks, which come best first.

    `side` is for still pictures: smaller ones are enlarged to it, and huge ones are reduced.
    `reduction` is how many times smaller the pixels are than the image that the marks refer to.
    """
    size = np.array(pixels.shape[1::-1])
    longest = int(size.max())
    if side is not None:
        boxes = np.reshape([mark.box for mark in marks], (-1, 4)) / reduction
        longest = max(side, drawn_side(longest, boxes))
    if longest == size.max():
        canvas = np.array(pixels)
    else:
        cols, rows = np.rint(size * longest / size.max()).clip(1).astype(int).tolist()
        canvas = np.array(Image.fromarray(pixels).resize((cols, rows), reducing_gap=1.5))
    _paint(canvas, marks, canvas.shape[1::-1] / (size * reduction), still=side is not None)
    return Image.fromarray(canvas)


def drawn_side(longest: int, boxes: Array) -> int:
    """How far a picture's longest side may be reduced while most boxes still show their objects."""
    usual = np.median((boxes[:, 2:] - boxes[:, :2]).max(axis=1)) if len(boxes) else math.inf
    needed = min(round(longest * _LEGIBLE_BOX / max(usual, 1)), _LONGEST_SIDE_EVER)
    return min(longest, max(needed, LONGEST_SIDE))


def _marks(found: Any, texts: Sequence[object] | None = None, parts: bool = False) -> list[Mark]:
    if not all(hasattr(found, column) for column in ("boxes", "scores", "labels")):
        raise TypeError(f"expected what detect or find returned, got {type(found).__name__}")
    if texts is not None and (isinstance(texts, str) or len(texts) != len(found.scores)):
        raise ValueError(f"labels is True, False or a text for each of {len(found.scores)} boxes")

    def column(name: str, absent: Any) -> Any:
        values = getattr(found, name, None)
        return [absent] * len(found.scores) if values is None else values

    probabilities, angles = column("probabilities", math.nan), column("angles", math.nan)
    outlines = column("corners", None)
    marks = []
    for i in np.argsort(-found.scores, kind="stable").tolist():
        name, likely = str(found.labels[i]), probabilities[i]
        value = f"{found.scores[i]:.2f}" if math.isnan(likely) else f"{likely:.0%}"
        text = f"{name} {value}" if texts is None else str(texts[i])
        shown = found.parts[i] if parts else ()
        colour = class_colour(name)
        marks.append(Mark(found.boxes[i], text, colour, shown, angles[i], outlines[i], name))
    return marks


def _paint(
    canvas: Array, marks: Sequence[Mark], scale: Array, still: bool, labelled: bool = True
) -> None:
    """Draws in place. `scale` takes the marks' x and y to the canvas."""
    if not marks:
        return
    # Lines and letters shrink in a crowd, but not in a video, where they would flicker.
    unit = max(canvas.shape) / 400 * (1 if still and len(marks) <= _CROWD else 0.8)
    boxes = _pixel_boxes([mark.box for mark in marks], scale, canvas)
    # A line never fills a small box.
    widths = ((boxes[:, 2:] - boxes[:, :2]).max(axis=1) // 12).clip(1, max(round(1.4 * unit), 2))
    for mark, box, width in reversed(list(zip(marks, boxes, widths.tolist(), strict=True))):
        for part in _pixel_boxes(mark.parts, scale, canvas) if len(mark.parts) else ():
            _rectangle(canvas, part, mark.colour, max(width // 3, 1))
        if mark.outline is None:
            _rectangle(canvas, box, mark.colour, width)
        else:
            corners = mark.outline * scale - 0.5
            _line(canvas, np.vstack([corners, corners[:2]]), mark.colour, width)
        if not math.isnan(mark.angle):
            _line(canvas, _pointer(mark, box, scale), mark.colour, max(round(0.7 * width), 1), True)
    size = max(round(7.5 * unit), 11)
    if labelled and not _labels(canvas, marks, boxes, size):
        _legend(canvas, marks, size)


def _pixel_boxes(boxes: Array | Sequence[Array], scale: Array, canvas: Array) -> Array:
    """The first and the last column and row of each, within the canvas."""
    last = np.subtract(canvas.shape[1::-1], 1)
    corners = np.rint(np.reshape(boxes, (-1, 2, 2)) * scale - [[0], [1]]).clip(0, last)
    return np.maximum.accumulate(corners, axis=1).reshape(-1, 4).astype(int)


def _labels(canvas: Array, marks: Sequence[Mark], boxes: Array, size: int) -> bool:
    """The best marks choose their places first. False, and none is drawn, if they would crowd."""
    frame = canvas.shape[1], len(canvas)
    room = _MOST_COVERED * math.prod(frame) if len(marks) > _CROWD else math.inf
    captions = []
    for mark in marks:
        captions.append(caption(mark.label, mark.colour, size, frame[0]))
        if (room := room - captions[-1][..., 0].size) < 0:
            return False
    taken = np.zeros((len(marks), 4), int)
    for i, (mark, box, pixels) in enumerate(zip(marks, boxes, captions, strict=True)):
        place = place_label(box, (pixels.shape[1], len(pixels)), frame, taken[:i])
        if mark.label and place is not None:
            taken[i] = place
            _leader(canvas, place, box, mark.colour)
    for (x1, y1, x2, y2), pixels in zip(taken.tolist(), captions, strict=True):
        if x2:
            canvas[y1:y2, x1:x2] = pixels
    return True


def _legend(canvas: Array, marks: Sequence[Mark], size: int) -> None:
    """The most frequent classes with their colours and counts, in the top left corner."""
    top = 0
    for (group, colour), count in Counter((m.group, m.colour) for m in marks).most_common():
        pixels = caption(f"{group} {count}".strip(), colour, size, canvas.shape[1] // 3)
        rows, cols = pixels.shape[:2]
        if top + rows > len(canvas) / 2 or cols > canvas.shape[1]:
            return
        canvas[top : top + rows, :cols] = pixels
        top += rows


def _leader(canvas: Array, place: Array, box: Array, colour: Colour) -> None:
    """Ties a label that had to move away to its box."""
    if (place[:2] > box[2:] + 1).any() or (place[2:] < box[:2]).any():
        centre = (place[:2] + place[2:]) / 2
        _line(canvas, np.array([centre, centre.clip(box[:2], box[2:])]), colour, 1)


def _pointer(mark: Mark, box: Array, scale: Array) -> Array:
    """The ends of a line from the shape's centre to its edge, at the mark's angle."""
    turn = math.radians(mark.angle)
    direction = np.array([math.cos(turn), -math.sin(turn)])
    if mark.outline is None:
        centre = (box[:2] + box[2:]) / 2
        length = ((box[2:] - centre) / np.abs(direction).clip(1e-9)).min()
    else:
        centre = mark.outline.mean(axis=0) * scale
        length = ((mark.outline * scale - centre) @ direction).max()
    return np.array([centre, centre + length * direction])


def _rectangle(canvas: Array, box: Array, colour: Colour, width: int) -> None:
    x1, y1, x2, y2 = box.tolist()
    inside = canvas[y1 : y2 + 1, x1 : x2 + 1]
    # Whole rows of bytes are copied far faster than pixels are filled one by one.
    row = np.frombuffer(bytes(colour) * inside.shape[1], np.uint8).reshape(-1, 3)
    inside[:width] = inside[-width:] = row
    inside[:, :width] = inside[:, -width:] = row[:width]


def _line(canvas: Array, points: Array, colour: Colour, width: int, dot: bool = False) -> None:
    """Through the points, with a dot on the first if asked. Pillow sees only their surroundings."""
    limit = canvas.shape[1::-1]
    left, top = (points.min(axis=0) - 2 * width).clip(0, limit).astype(int).tolist()
    right, bottom = (points.max(axis=0) + 2 * width + 1).clip(0, limit).astype(int).tolist()
    if right > left and bottom > top:
        stencil = Image.new("L", (right - left, bottom - top))
        pen, path = ImageDraw.Draw(stencil), (points - (left, top)).ravel().tolist()
        pen.line(path, fill=1, width=width, joint="curve")
        if dot:
            pen.circle(path[:2], 1.3 * width, fill=1)
        rows, cols = np.divmod(np.flatnonzero(np.asarray(stencil).view(bool)), stencil.width)
        canvas[top + rows, left + cols] = colour
