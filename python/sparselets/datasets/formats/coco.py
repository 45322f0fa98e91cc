"""COCO's JSON: one file for many images."""

import math
from pathlib import Path
from typing import Any

from ...io.errors import naming
from ..records import Box, Corners, Record
from .documents import entries, field, read_json
from .fields import around_points, around_turned, flag, from_corner_and_size, number, stated_size

_FAR = 1.05  # a box that ends past this share of its image does not merely overhang


def parse(file: Path) -> list[Record]:
    document = read_json(file)
    images, categories = _by_id(document, "images"), _by_id(document, "categories")
    names = {key: str(field(category, "name")) for key, category in categories.items()}
    sizes = {
        key: stated_size(item.get("width"), item.get("height")) for key, item in images.items()
    }
    boxes: dict[str, list[Box]] = {key: [] for key in images}
    items = entries(document, "annotations")
    for item in items:
        with naming(f"annotation {item.get('id', '')}".strip()):
            label = names[_reference(item, "category_id", categories)]
            boxes[_reference(item, "image_id", images)].append(_box(item, label))
    if _given_as_corners([item for item in items if item["bbox"]], sizes):
        raise ValueError(
            'each "bbox" seems to hold two corners, x1 y1 x2 y2; COCO has [x, y, width, height]'
        )
    classes = tuple(name for name in names.values() if name.strip())
    return [
        Record(str(field(image, "file_name")), file, boxes[key], sizes[key], classes)
        for key, image in images.items()
    ]


def _id(entry: dict[str, Any], key: str) -> str:
    """Converters write 7, 7.0 and "7"."""
    value = field(entry, key)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _by_id(document: Any, section: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for entry in entries(document, section):
        if found.setdefault(_id(entry, "id"), entry) != entry:
            raise ValueError(f"two {section} have the id {entry['id']}")
    return found


def _reference(item: dict[str, Any], key: str, known: dict[str, Any]) -> str:
    if (value := _id(item, key)) not in known:
        raise ValueError(f"its {key} {item[key]} is not in the file")
    return value


def _box(item: dict[str, Any], label: str) -> Box:
    # CVAT keeps flags, and the angle of a turned box, among the attributes.
    flags = item["attributes"] | item if isinstance(item.get("attributes"), dict) else item
    return Box(
        around_turned(_corners(item), number(flags.get("rotation") or 0, "the rotation")),
        label,
        difficult=any(flag(flags.get(key), key) for key in ("ignore", "difficult")),
        crowd=flag(item.get("iscrowd"), "iscrowd"),
    )


def _corners(item: dict[str, Any]) -> Corners:
    """An empty "bbox" is the box around the object's outline, if it has one."""
    if field(item, "bbox") != []:
        return from_corner_and_size(*_bbox(item))
    outline = item.get("segmentation")
    polygons = [p for p in outline if isinstance(p, list)] if isinstance(outline, list) else []
    values = [number(value, 'a number of "segmentation"') for p in polygons for value in p]
    return around_points(values or [0, 0])


def _bbox(item: dict[str, Any]) -> list[float]:
    bbox = item["bbox"]
    if not (isinstance(bbox, list) and len(bbox) == 4):
        raise ValueError(f'"bbox" is {bbox!r:.60}, not [x, y, width, height]')
    return [number(value, 'a number of "bbox"') for value in bbox]


def _given_as_corners(items: list[dict[str, Any]], sizes: dict[str, tuple[float, float]]) -> bool:
    """Whether every box makes sense as two corners, and areas or the images' edges confirm that."""
    overhanging = by_area = 0
    for item in items:
        x, y, third, fourth = _bbox(item)
        width, height = (side or math.inf for side in sizes[_id(item, "image_id")])
        if not (x <= third <= _FAR * width and y <= fourth <= _FAR * height):
            return False
        overhanging += x + third > _FAR * width or y + fourth > _FAR * height
        # With an outline, the area is the outline's.
        if isinstance(area := item.get("area"), int | float) and not item.get("segmentation"):
            as_corners = math.isclose(area, (third - x) * (fourth - y), rel_tol=0.01)
            by_area += as_corners and not math.isclose(area, third * fourth, rel_tol=0.01)
    return overhanging > len(items) / 5 or by_area > len(items) / 2
