"""CVAT's own XML, for images or for a video's frames: one file for many images."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from ...io.errors import naming
from ...io.xml import read_xml
from ..records import Box, Corners, Record
from .fields import (
    around_points,
    around_turned,
    flag,
    from_centre_and_size,
    from_corner_and_size,
    from_corners,
    number,
    stated_size,
)


def parse(file: Path) -> list[Record]:
    root = read_xml(file)
    classes = tuple(filter(None, (name.text for name in root.findall("meta//labels/label/name"))))

    def record(name: str, shapes: Sequence[Element], size: Sequence[str | None]) -> Record:
        with naming(name):
            boxes = [_box(shape, corners) for shape in shapes if (corners := _corners(shape))]
            others = len(shapes) - len(boxes)
            return Record(name, file, boxes, stated_size(*size), classes, other_shapes=others)

    records = []
    for image in root.findall("image"):
        if not (name := image.get("name")):
            raise ValueError("an <image> has no name")
        shapes = [shape for shape in image if shape.tag != "tag"]
        records.append(record(name, shapes, [image.get("width"), image.get("height")]))
    size = [root.findtext(f"meta//original_size/{side}") for side in ("width", "height")]
    frames = sorted(_frames(root).items())
    return records + [record(f"frame_{frame:06}", shapes, size) for frame, shapes in frames]


def _frames(root: Element) -> dict[int, list[Element]]:
    """The shapes of a video's tracks, by frame, each with its track's label."""
    frames: dict[int, list[Element]] = {}
    for track in root.findall("track"):
        for shape in track.findall("*[@frame]"):
            shape.set("label", track.get("label", ""))
            if not flag(shape.get("outside", ""), "outside"):
                frames.setdefault(int(number(shape.get("frame"), "frame")), []).append(shape)
    return frames


def _box(shape: Element, corners: Corners) -> Box:
    difficult = shape.findtext("attribute[@name='difficult']", "")
    return Box(corners, shape.get("label", ""), flag(difficult, "difficult"))


def _corners(shape: Element) -> Corners | None:
    """None for a shape that encloses nothing, such as a point or a line."""

    def numbers(*keys: str) -> list[float]:
        return [number(shape.get(key), key) for key in keys]

    degrees = number(shape.get("rotation", 0), "rotation")
    if shape.tag == "box":
        return around_turned(from_corners(*numbers("xtl", "ytl", "xbr", "ybr")), degrees)
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return around_turned(from_centre_and_size(x, y, 2 * across, 2 * down), degrees, True)
    if shape.tag == "mask":
        return from_corner_and_size(*numbers("left", "top", "width", "height"))
    if shape.tag == "polygon":
        words = shape.get("points", "").replace(";", ",").split(",")
        return around_points([number(word, "a polygon's coordinate") for word in words])
    return None
