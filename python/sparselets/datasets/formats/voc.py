"""PASCAL VOC's XML: a file for each image, as labelImg saves it too."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from ...io.xml import child, read_xml
from ..records import Box, Corners, Record
from .fields import around_turned, flag, from_centre_and_size, from_corners, number, stated_size


def parse(file: Path) -> list[Record]:
    root = read_xml(file)
    if root.tag != "annotation":
        raise ValueError(f"expected <annotation>, got <{root.tag}>")
    size = root.find("size")
    sides = ("" if size is None else size.findtext(tag, "").strip() for tag in ("width", "height"))
    # Only objects: the `part` boxes inside a person are not.
    boxes = [_box(item) for item in root.findall("object")]
    return [Record(root.findtext("filename", "").strip(), file, boxes, stated_size(*sides))]


def _box(item: Element) -> Box:
    return Box(
        _corners(item),
        child(item, "name").text or "",
        difficult=flag(item.findtext("difficult", ""), "<difficult>"),
    )


def _corners(item: Element) -> Corners:
    if (turned := item.find("robndbox")) is not None:  # roLabelImg's
        *box, radians = _numbers(turned, "cx", "cy", "w", "h", "angle")
        return around_turned(from_centre_and_size(*box), math.degrees(radians))
    x1, y1, x2, y2 = from_corners(*_numbers(child(item, "bndbox"), "xmin", "ymin", "xmax", "ymax"))
    # Corners count from 1 and are inclusive, but equal ones are a stray click, not one pixel.
    first = 1 if x1 < x2 and y1 < y2 else 0
    return around_turned((x1 - first, y1 - first, x2, y2), _rotation(item))


def _rotation(item: Element) -> float:
    """CVAT keeps the angle among the attributes."""
    for attributes in item.findall("attributes"):
        for attribute in attributes:
            if attribute.findtext("name", "").strip() == "rotation":
                return number(attribute.findtext("value") or 0, "the rotation")
    return 0


def _numbers(parent: Element, *tags: str) -> list[float]:
    return [number(child(parent, tag).text or "", f"<{tag}>") for tag in tags]
