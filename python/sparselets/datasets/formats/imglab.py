"""The XML of dlib's imglab: one file for many images."""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ...io.errors import naming
from ...io.xml import child, read_xml
from ..records import UNNAMED, Box, Record
from .fields import flag, from_corner_and_size, number, stated_size

_BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")


def parse(file: Path) -> list[Record]:
    root = _read(file)
    labels = sorted({_label(box) for box in root.iter("box") if not _ignored(box)})
    return [_record(file, image, labels) for image in child(root, "images").findall("image")]


def _read(file: Path) -> Element:
    """dlib writes names as they were typed, without escapes, yet always declares Latin-1."""
    try:
        return ElementTree.fromstring(_BARE_AMPERSAND.sub("&amp;", file.read_text("utf-8-sig")))
    except (UnicodeDecodeError, ElementTree.ParseError):
        return read_xml(file)


def _record(file: Path, image: Element, labels: list[str]) -> Record:
    name = image.get("file")
    if not name:
        raise ValueError("an <image> has no file")
    boxes = []
    with naming(name):
        for box in image.findall("box"):
            sides = (number(box.get(key), key) for key in ("left", "top", "width", "height"))
            corners = from_corner_and_size(*sides)
            # A region that is ignored and has no label is ignored for every class.
            for_all = _ignored(box) and _label(box) == UNNAMED and labels
            boxes += [Box(corners, label, _ignored(box)) for label in for_all or [_label(box)]]
        size = stated_size(image.get("width"), image.get("height"))
    return Record(name, file, boxes, size, ignores_exif=True)


def _label(box: Element) -> str:
    return box.findtext("label", "").strip() or UNNAMED


def _ignored(box: Element) -> bool:
    return any(flag(box.get(key, ""), key) for key in ("ignore", "difficult"))
