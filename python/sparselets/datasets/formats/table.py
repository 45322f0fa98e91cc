"""CSV: one file for many images, with a row for each box."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...images.folders import SUFFIXES
from ...io.errors import naming
from ..records import LARGEST_FRACTION, UNNAMED, Box, Corners, Record
from .documents import read_text
from .fields import (
    around_points,
    flag,
    from_centre_and_size,
    from_corner_and_size,
    from_corners,
    number,
    stated_size,
)

# What a column holds, and its usual headings without spaces or punctuation, the likeliest first.
_HEADINGS = {
    "image": "filename imagename imagepath filepath imagefile file image img path imageid name",
    "label": "classname labelname categoryname class label category object classid categoryid name",
    "left": "xmin x1 left bboxx bboxleft x",
    "top": "ymin y1 top bboxy bboxtop y",
    "right": "xmax x2 right",
    "bottom": "ymax y2 bottom",
    **{name: name for name in ("x3", "y3", "x4", "y4")},
    "centre x": "xcenter xcentre centerx centrex cx xc",
    "centre y": "ycenter ycentre centery centrey cy yc",
    "width": "bboxwidth boxwidth bboxw w width",
    "height": "bboxheight boxheight bboxh h height",
    "image width": "imagewidth imgwidth width",
    "image height": "imageheight imgheight height",
    "difficult": "difficult ignore",
    "crowd": "iscrowd isgroupof",
    "split": "split subset set",
    "score": "score probability",
}
_CORNERS = ("left", "top", "right", "bottom")
_GEOMETRIES: dict[tuple[str, ...], Callable[..., Corners]] = {
    (*_CORNERS, "x3", "y3", "x4", "y4"): lambda *values: around_points(values),
    _CORNERS: from_corners,
    ("centre x", "centre y", "width", "height"): from_centre_and_size,
    ("left", "top", "width", "height"): from_corner_and_size,
}
_WITHOUT_HEADER = ("image", *_CORNERS, "label")  # as keras-retinanet has it
_TITLE_LINES = 10  # that may come before the header


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    columns: dict[str, int]
    geometry: tuple[str, ...]
    header: list[str]
    """Empty if the file has none."""

    def heading(self, name: str) -> str:
        return self.header[self.columns[name]] if self.header and name in self.geometry else ""


def recognises(lines: Sequence[str]) -> bool:
    """By a file's first lines. A table with scores holds detections, not labels."""
    layout = _layout(lines)
    return layout is not None and "score" not in layout.columns


def parse(file: Path) -> list[Record]:
    text = read_text(file)
    layout = _layout([line for line in text.splitlines() if line.strip()])
    if layout is None:
        raise ValueError(
            "no header names the columns of boxes; write filename,class,xmin,ymin,xmax,ymax"
        )
    rows = _rows(text, layout)
    boxes = []
    for line, cells in rows.items():
        with naming(f"line {line}"):
            size = stated_size(cells.get("image width"), cells.get("image height"))
            boxes.append((cells, _boxes(cells, layout), size))
    normalized = all(max(box.corners) <= LARGEST_FRACTION for _, own, _ in boxes for box in own)
    if boxes and normalized and layout.heading("left").lower() == "x":
        raise ValueError(
            "fractions under x and y may be a box's centre or its corner; "
            "call the columns x_center and y_center, or left and top"
        )
    return [
        Record(cells["image"], file, own, size, normalized=normalized, split=cells.get("split", ""))
        for cells, own, size in boxes
    ]


def _layout(lines: Sequence[str]) -> _Layout | None:
    for line in lines[:_TITLE_LINES]:
        for delimiter in ",;\t|":
            cells = _cells(line, delimiter)
            if len(cells) == len(_WITHOUT_HEADER) and _is_row_of_corners(cells):
                columns = {name: i for i, name in enumerate(_WITHOUT_HEADER)}
                return _Layout(delimiter, columns, _CORNERS, [])
            columns = _columns(cells)
            for geometry in _GEOMETRIES:
                if {"image", *geometry} <= set(columns):
                    return _Layout(delimiter, columns, geometry, cells)
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in row]


def _is_row_of_corners(cells: list[str]) -> bool:
    numbers = all(re.fullmatch(r"[-\d.,]*", cell) for cell in cells[1:5])
    # With six numbers, nothing says which one is the class.
    return Path(cells[0]).suffix.lower() in SUFFIXES and numbers and not cells[5][:1].isdigit()


def _columns(header: list[str]) -> dict[str, int]:
    headings = [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in header]
    columns: dict[str, int] = {}
    for name, words in _HEADINGS.items():
        if name in ("width", "height") and "right" in columns:
            continue  # beside two corners, these are the image's
        places = (headings.index(word) for word in words.split() if word in headings)
        if (place := next((i for i in places if i not in columns.values()), None)) is not None:
            columns[name] = place
    return columns


def _rows(text: str, layout: _Layout) -> dict[int, dict[str, str]]:
    """The cells of each row below the header, by its line's number."""
    reader = csv.reader(io.StringIO(text), delimiter=layout.delimiter, skipinitialspace=True)
    rows = {}
    try:
        for row in reader:
            rows[reader.line_num] = [cell.strip() for cell in row]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from None
    start = next((line for line, row in rows.items() if row == layout.header != []), 0)
    width = len(layout.header or _WITHOUT_HEADER)
    named = {}
    for line, row in rows.items():
        if line <= start or not any(row) or row == layout.header:
            continue
        if any(row[width:]):
            raise ValueError(f"line {line}: expected {width} cells, got {len(row)}")
        row += [""] * (width - len(row))
        if "label" not in layout.columns:
            _check_no_class(row, layout)
        named[line] = {name: row[place] for name, place in layout.columns.items()}
        if not named[line]["image"]:
            raise ValueError(f"line {line}: it names no image")
    return named


def _check_no_class(row: list[str], layout: _Layout) -> None:
    """Text under an unknown heading may be the class, and all classes would become one."""
    for place, (heading, cell) in enumerate(zip(layout.header, row, strict=False)):
        if place not in layout.columns.values() and any(map(str.isalpha, cell)):
            raise ValueError(
                f"no column is called class; if {heading!r} is the class, call it so, and "
                "otherwise remove it"
            )


def _boxes(cells: dict[str, str], layout: _Layout) -> list[Box]:
    """A row without coordinates names an image that has no objects."""
    if not any(cells[name] for name in layout.geometry):
        return []
    if cells.get("label") == "":
        raise ValueError("the box has no class; write one, or remove the column if all are alike")
    values = [number(cells[name], f"the box's {name}") for name in layout.geometry]
    corners = _GEOMETRIES[layout.geometry](*values)
    difficult, crowd = (flag(cells.get(name, ""), name) for name in ("difficult", "crowd"))
    return [Box(corners, cells.get("label", UNNAMED), difficult, crowd)]
