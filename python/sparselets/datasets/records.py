"""What the readers of data sets yield, and the checks that all formats share."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from ..boxes import is_empty
from ..detection.annotation import Annotation, unify_labels
from ..images import image_size
from ..io.errors import naming

_FLAGS = {"1": True, "true": True, "yes": True} | dict.fromkeys(
    ("", "0", "false", "no", "none", "unspecified"), False
)


@dataclass(frozen=True)
class Box:
    corners: tuple[float, float, float, float]
    """x1 y1 x2 y2, 0-based and half-open."""
    label: str
    difficult: bool = False
    crowd: bool = False


@dataclass(frozen=True)
class Record:
    """One image, as a file of labels describes it."""

    image: Path
    source: Path | None
    """The file of labels; None for an image that has none."""
    boxes: Sequence[Box] = ()
    size: tuple[float, float] = (0, 0)
    """The width and height that the labels state; 0 where they do not."""
    normalized: bool = False
    """Whether corners are fractions of the image's sides."""


Splits = dict[str, partial[list[Record]]]
"""A reader for each split, by name. A folder that is not in the format has none."""


def number(value: object, what: str) -> float:
    try:
        result = float(str(value))
    except ValueError:
        result = math.nan
    if not math.isfinite(result):
        raise ValueError(f"{what} is {value!r}; write it like 12 or 12.5")
    return result


def flag(value: object, what: str) -> bool:
    text = str(value).strip().lower().removesuffix(".0")
    if text not in _FLAGS:
        raise ValueError(f"{what} is {value!r}; write 0 or 1")
    return _FLAGS[text]


def stated_size(width: object, height: object) -> tuple[float, float]:
    return number(width or 0, "the width"), number(height or 0, "the height")


def locate(name: str, folders: Sequence[Path]) -> Path | None:
    """Where a path leads. Leading folders may be those of the machine that it was written on."""
    parts = PurePosixPath(name.strip().replace("\\", "/")).parts
    paths = (folder.joinpath(*parts[i:]) for i in range(len(parts)) for folder in folders)
    return next((path for path in paths if path.exists()), None)


def locate_image(name: str, folders: Sequence[Path]) -> Path:
    path = locate(name, folders)
    if path is None:
        raise ValueError(f"the image {name} is missing from {folders[0]}")
    return path


def annotate(records: Sequence[Record]) -> tuple[list[Path], list[Annotation]]:
    """Check records against their images' headers, and say what was left out or assumed."""
    annotations = []
    empty: list[Path] = []
    for record in records:
        rows, cols = image_size(record.image)
        with naming(f"{record.source}, for {record.image.name}"):
            annotation = _annotation(record, rows, cols)
        annotations.append(annotation)
        empty += [record.image] * (len(record.boxes) - len(annotation))
    note("empty boxes left out", empty)
    note(
        "images with no file of labels, taken as background",
        [record.image for record in records if record.source is None],
    )
    return [record.image for record in records], unify_labels(annotations)


def note(what: str, images: Iterable[Path]) -> None:
    names = [image.name for image in images]
    if names:
        shown = list(dict.fromkeys(names))
        more = ", ..." if len(shown) > 3 else ""
        warnings.warn(f"{what}: {len(names)} ({', '.join(shown[:3])}{more})", stacklevel=4)


def _annotation(record: Record, rows: int, cols: int) -> Annotation:
    width, height = record.size
    if width and height and (width, height) != (cols, rows):
        cause = (
            "rotated, perhaps by its EXIF tag," if (height, width) == (cols, rows) else "resized"
        )
        raise ValueError(
            f"labelled at the size {width:g} x {height:g}, but the image is {cols} x {rows}; "
            f"was it {cause} after labelling?"
        )
    corners = np.reshape([box.corners for box in record.boxes], (-1, 4))
    if record.normalized:
        corners = corners * [cols, rows, cols, rows]
    kept = ~is_empty(corners)
    boxes = [box for box, keep in zip(record.boxes, kept, strict=True) if keep]
    annotation = Annotation(
        corners[kept],
        [box.label for box in boxes],
        [box.difficult for box in boxes],
        [box.crowd for box in boxes],
    )
    annotation.check_inside(rows, cols)
    return annotation


def from_corner_and_size(
    x: float, y: float, width: float, height: float
) -> tuple[float, float, float, float]:
    if width < 0 or height < 0:
        raise ValueError(f"a box has the negative size {width:g} x {height:g}")
    return x, y, x + width, y + height
