"""LabelMe's JSON: a file for each image."""

import math
from pathlib import Path
from typing import Any

from ..records import Box, Record
from .documents import entries, field, read_json
from .fields import around_points, flag, from_centre_and_size, number, stated_size

_ENCLOSING_NOTHING = ("point", "points", "line", "linestrip")


def parse(file: Path) -> list[Record]:
    document = read_json(file)
    shapes = entries(document, "shapes")
    areas = [shape for shape in shapes if shape.get("shape_type") not in _ENCLOSING_NOTHING]
    objects: dict[object, Box] = {}
    for place, shape in enumerate(areas):
        box = _box(shape)
        # Polygons of one label and group are the visible pieces of one object.
        piece = shape.get("group_id") is not None and shape.get("shape_type") in ("polygon", None)
        key = (box.label, str(shape["group_id"])) if piece else place
        first = objects.get(key, box)
        objects[key] = first._replace(corners=around_points(first.corners + box.corners))
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    name = str(document.get("imagePath") or "")
    return [Record(name, file, list(objects.values()), size, other_shapes=len(shapes) - len(areas))]


def _box(shape: dict[str, Any]) -> Box:
    points = field(shape, "points")
    if not (isinstance(points, list) and all(isinstance(p, list) and len(p) == 2 for p in points)):
        raise ValueError(f'"points" is {points!r:.60}, not a list of [x, y]')
    values = [number(value, 'a number of "points"') for point in points for value in point]
    corners = around_points(values)
    if shape.get("shape_type") == "circle" and len(points) == 2:
        diameter = 2 * math.dist(values[:2], values[2:])
        corners = from_centre_and_size(values[0], values[1], diameter, diameter)
    flags = shape["flags"] | shape if isinstance(shape.get("flags"), dict) else shape
    return Box(corners, str(field(shape, "label")), flag(flags.get("difficult"), "difficult"))
