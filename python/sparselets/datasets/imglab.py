"""Data sets in the XML of dlib's imglab."""

from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from ..io.errors import naming
from ..io.xml import child, read_xml, root_tag
from .lists import find_files
from .records import (
    Box,
    Record,
    Splits,
    flag,
    from_corner_and_size,
    locate_image,
    number,
    stated_size,
)
from .splits import UNSPLIT, by_split_name

_UNNAMED = "object"


def find_splits(path: Path) -> Splits:
    if path.is_file():
        return {UNSPLIT: partial(_read, path)} if path.suffix.lower() == ".xml" else {}
    files = [file for file in find_files(path, "*.xml") if root_tag(file) == "dataset"]
    return {name: partial(_read, file) for name, file in by_split_name(files, path).items()}


def _read(file: Path) -> list[Record]:
    with naming(file):
        root = read_xml(file)
        if root.tag == "annotation":
            raise ValueError("this is one image's file in VOC's format; give the data set's folder")
        if root.tag != "dataset":
            raise ValueError(f"expected imglab's <dataset>, got <{root.tag}>")
        labels = sorted({_label(box) for box in root.iter("box") if not _ignored(box)})
        return [_record(file, image, labels) for image in child(root, "images").findall("image")]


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
            for_all = _ignored(box) and _label(box) == _UNNAMED and labels
            boxes += [Box(corners, label, _ignored(box)) for label in for_all or [_label(box)]]
        size = stated_size(image.get("width"), image.get("height"))
    return Record(locate_image(name, [file.parent]), file, boxes, size)


def _label(box: Element) -> str:
    return box.findtext("label", "").strip() or _UNNAMED


def _ignored(box: Element) -> bool:
    return any(flag(box.get(key, ""), key) for key in ("ignore", "difficult"))
