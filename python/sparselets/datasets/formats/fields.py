"""Numbers, flags and shapes, as the files of labels write them."""

import math
import re
from collections.abc import Sequence

from ..records import Corners

_FLAGS = {"1": True, "true": True, "yes": True} | dict.fromkeys(
    ("", "0", "false", "no", "none", "unspecified"), False
)
_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")


def number(value: object, what: str) -> float:
    """A decimal comma is read as a point, unless it may group thousands."""
    text = str(value)
    try:
        result = float(text.replace(",", "."))
    except ValueError:
        result = math.nan
    if not math.isfinite(result) or ("," in text and _THOUSANDS.fullmatch(text)):
        raise ValueError(f"{what} is {value!r:.60}; write it like 1200 or 12.5")
    return result


def flag(value: object, what: str) -> bool:
    text = str(value).strip().lower().removesuffix(".0")
    if text not in _FLAGS:
        raise ValueError(f"{what} is {value!r:.60}; write 0 or 1")
    return _FLAGS[text]


def stated_size(width: object, height: object) -> tuple[float, float]:
    return number(width or 0, "the width"), number(height or 0, "the height")


def from_corners(x1: float, y1: float, x2: float, y2: float) -> Corners:
    if x2 < x1 or y2 < y1:
        raise ValueError(f"the box {[x1, y1, x2, y2]} is not xmin <= xmax, ymin <= ymax")
    return x1, y1, x2, y2


def from_corner_and_size(x: float, y: float, width: float, height: float) -> Corners:
    if width < 0 or height < 0:
        raise ValueError(f"a box has the negative size {width:g} x {height:g}")
    return x, y, x + width, y + height


def from_centre_and_size(x: float, y: float, width: float, height: float) -> Corners:
    return from_corner_and_size(x - width / 2, y - height / 2, width, height)


def around_points(coordinates: Sequence[float]) -> Corners:
    """The box around the points x, y, x, y, ..."""
    if not coordinates or len(coordinates) % 2:
        raise ValueError(f"points are pairs of x and y, got {len(coordinates)} numbers")
    xs, ys = coordinates[::2], coordinates[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def around_turned(corners: Corners, degrees: float, ellipse: bool = False) -> Corners:
    """The box around a rectangle, or the ellipse in it, that is turned about its centre."""
    if not degrees:
        return corners
    x1, y1, x2, y2 = corners
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    terms = ((x2 - x1) * cos, (y2 - y1) * sin), ((x2 - x1) * sin, (y2 - y1) * cos)
    width, height = (round(math.hypot(*pair) if ellipse else sum(pair), 9) for pair in terms)
    return from_centre_and_size((x1 + x2) / 2, (y1 + y2) / 2, width, height)
