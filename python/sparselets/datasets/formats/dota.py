"""DOTA's text: a file for each image, with the four corners of an object on each line."""

import re
from pathlib import Path

from ...io.errors import naming
from ..records import Box, Record
from .documents import read_text
from .fields import around_points, number

_HEADER = re.compile(r"(imagesource|gsd|acquisition dates)\s*:", re.IGNORECASE)
_ROW = re.compile(r"(?P<corners>([-+.,\deE]+\s+){8})(?P<label>\S.*?)(\s+(?P<difficult>[012]))?")


def recognises(line: str) -> bool:
    """By a file's first line. A row of numbers alone is YOLO's, unless they are pixels."""
    if _HEADER.match(line):
        return True
    row = _ROW.fullmatch(line)
    if row is None:
        return False
    in_pixels = re.search(r"\s\d\d", row["corners"]) and row["label"].isdigit() and row["difficult"]
    return bool(in_pixels or re.search(r"[^-+.,\deE\s]|^[eE]", row["label"]))


def parse(file: Path) -> list[Record]:
    boxes = []
    for count, line in enumerate(map(str.strip, read_text(file).splitlines()), 1):
        if line and not _HEADER.match(line):
            with naming(f"line {count}"):
                boxes.append(_box(line))
    return [Record("", file, boxes)]


def _box(line: str) -> Box:
    row = _ROW.fullmatch(line)
    if row is None:
        raise ValueError("expected x1 y1 x2 y2 x3 y3 x4 y4 class difficult")
    corners = around_points([number(word, "a corner") for word in row["corners"].split()])
    # 2 marks an object that was cut when the image was split into tiles.
    return Box(corners, row["label"], difficult=row["difficult"] in ("1", "2"))
