"""YOLO's text: a file for each image, with a class number and fractions on each line."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...io.errors import naming
from ..records import LARGEST_FRACTION, Box, Record
from .documents import read_text
from .fields import around_points, from_centre_and_size, number

_ROW = re.compile(r"\d[\d.,]*(\s+[-+.,\deE]+){4,}")
_SLACK = 0.02  # the share of the image by which a keypoint may lie outside its box


@dataclass(frozen=True)
class ClassList:
    """The names of the class numbers."""

    names: Mapping[int, str]
    source: Path
    keypoints: bool | None = None
    """Whether long lines hold keypoints rather than polygons; None if the data set does not say."""

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(name for _, name in sorted(self.names.items()) if name.strip())


def recognises(line: str) -> bool:
    return bool(_ROW.fullmatch(line))


def parse(file: Path, classes: ClassList | None = None) -> list[Record]:
    """Without a list of classes, their numbers are their names."""
    boxes, outlines = [], []
    for count, line in enumerate(read_text(file).splitlines(), 1):
        if not line.strip():
            continue
        with naming(f"line {count}"):
            # No fraction is in the thousands, so every comma is a decimal one.
            index, *values = (number(word, "a value") for word in line.replace(",", ".").split())
            # A fifth value is a confidence.
            if len(values) in (4, 5) or _has_keypoints(values, classes):
                corners = from_centre_and_size(*values[:4])
            elif len(values) >= 6 and len(values) % 2 == 0:
                corners = around_points(values)
                outlines.append(values)
            else:
                raise ValueError(f"expected class x y width height, got {len(values) + 1} numbers")
            if max(corners) > LARGEST_FRACTION:
                raise ValueError(
                    "the box lies outside the image; give fractions of its sides, not pixels"
                )
            boxes.append(Box(corners, _label(index, classes)))
    doubt = ""
    unsaid = classes is None or classes.keypoints is None
    if unsaid and len(set(map(len, outlines))) == 1 and all(map(_may_be_keypoints, outlines)):
        doubt = (
            "the lines may be polygons, or boxes with keypoints; for keypoints add `kpt_shape` to "
            "data.yaml, and for polygons `task: segment`"
        )
    declared = classes.classes if classes else ()
    return [Record("", file, boxes, classes=declared, normalized=True, doubt=doubt)]


def _label(index: float, classes: ClassList | None) -> str:
    if not index.is_integer() or index < 0:
        raise ValueError(f"a line starts with the number of its class, got {index:g}")
    if classes is None:
        return str(int(index))
    if not classes.names.get(int(index)):
        raise ValueError(f"{classes.source.name} has no class {index:g}; they count from 0")
    return classes.names[int(index)]


def _has_keypoints(values: list[float], classes: ClassList | None) -> bool:
    """If the data set says so, or if the box is followed by triples of x, y and visibility."""
    if len(values) < 6:
        return False
    if classes and classes.keypoints is not None:
        return classes.keypoints
    visibility = set(values[6::3])
    if (len(values) - 4) % 3 or not visibility <= {0, 1, 2}:
        return False
    # A polygon's points can have 0 and 1 in those places, at the image's edges.
    points = zip(values[4::3], values[5::3], strict=True)
    return bool(2 in visibility or len(values) % 2) or all(_in_box(values, *p) for p in points)


def _may_be_keypoints(values: list[float]) -> bool:
    """Whether a box holds all further points, while its size would be a far corner of a polygon."""
    points = list(zip(values[::2], values[1::2], strict=True))
    if len(points) == 4:
        centres = [[a + b for a, b in zip(*points[i::2], strict=True)] for i in (0, 1)]
        if math.dist(*centres) < _SLACK / 4:  # a turned rectangle
            return False
    return all(_in_box(values, *point) for point in points[2:]) and not _in_box(values, *points[1])


def _in_box(box: list[float], x: float, y: float) -> bool:
    """A keypoint that is not labelled lies at 0, 0."""
    inside = abs(x - box[0]) <= box[2] / 2 + _SLACK and abs(y - box[1]) <= box[3] / 2 + _SLACK
    return inside or x == y == 0
