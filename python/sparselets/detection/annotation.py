"""The labelled objects of an image, and the rule for when two labels name one class."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array
from ..boxes import is_empty


def class_key(name: object) -> str:
    """Equal for the spellings of one class: `Car` and ` car `, or `fire truck` and `fire_truck`."""
    folded = unicodedata.normalize("NFC", str(name)).casefold()
    return " ".join(folded.replace("_", " ").split())


@dataclass(frozen=True, eq=False, init=False)
class Annotation:
    """The objects in one image. With no boxes, the image is background.

    Args:
        boxes: rows of x1 y1 x2 y2 in pixels. Empty ones are left out, with a warning.
        labels: a class name for each box, or one name for all.
        difficult: true for a box that is neither a target nor background.
        crowd: true for a box around many objects, as in COCO. A crowd is also difficult.
    """

    boxes: Array
    """(n, 4), 0-based and half-open. They may overhang the image."""
    labels: Array
    difficult: Array
    crowd: Array

    def __init__(
        self,
        boxes: ArrayLike,
        labels: ArrayLike,
        difficult: ArrayLike | None = None,
        crowd: ArrayLike | None = None,
    ) -> None:
        corners = _corners(boxes)
        crowds = _flags(crowd, "crowd", len(corners))
        columns = {
            "boxes": corners,
            "labels": _names(labels, len(corners)),
            "difficult": _flags(difficult, "difficult", len(corners)) | crowds,
            "crowd": crowds,
        }
        empty = is_empty(corners)
        if empty.any():
            warnings.warn(f"empty boxes left out: {empty.sum()}", stacklevel=2)
        for name, column in columns.items():
            object.__setattr__(self, name, column[~empty])

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, which: Any) -> "Annotation":
        """Some of the objects: `annotation[~annotation.difficult]`."""
        rows = np.atleast_1d(np.arange(len(self))[which])
        return Annotation(
            self.boxes[rows], self.labels[rows], self.difficult[rows], self.crowd[rows]
        )

    def is_class(self, name: str) -> Array:
        """Which boxes are of this class, in any of its spellings."""
        key = class_key(name)
        return np.array([class_key(label) == key for label in self.labels.tolist()], bool)

    def check_inside(self, rows: int, cols: int) -> None:
        """Refuse a box that has no pixel in an image of this size."""
        outside = is_empty(self.boxes.clip(0, [cols, rows, cols, rows]))
        if outside.any():
            first = outside.argmax()
            raise ValueError(
                f"the {self.labels[first]} box {_show(self.boxes[first])} lies outside "
                f"the image of {cols} x {rows} pixels"
            )


def class_names(annotations: Iterable[Annotation]) -> list[str]:
    """The classes in alphabetical order, each in its most frequent spelling."""
    counts = Counter(label for annotation in annotations for label in annotation.labels.tolist())
    spellings: dict[str, str] = {}
    for label, _ in counts.most_common():
        spellings.setdefault(class_key(label), label)
    return [spellings[key] for key in sorted(spellings)]


def unify_labels(
    annotations: Sequence[Annotation], classes: Sequence[str] = ()
) -> list[Annotation]:
    """With one spelling for each class: that in `classes`, or else its most frequent."""
    spellings = {class_key(name): name for name in [*class_names(annotations), *classes[::-1]]}
    unified = []
    for old in annotations:
        labels = [spellings[class_key(label)] for label in old.labels.tolist()]
        same = labels == old.labels.tolist()
        unified.append(old if same else Annotation(old.boxes, labels, old.difficult, old.crowd))
    return unified


def _show(box: Array) -> str:
    return f"({', '.join(f'{value:g}' for value in box)})"


def _corners(boxes: ArrayLike) -> Array:
    try:
        corners = np.asarray(boxes, float)
    except (TypeError, ValueError):
        raise ValueError("boxes are rows of four numbers, x1 y1 x2 y2") from None
    if corners.shape in ((0,), (4,)):
        corners = corners.reshape(-1, 4)
    if corners.ndim != 2 or corners.shape[1] != 4:
        raise ValueError(f"boxes are rows of x1 y1 x2 y2, got the shape {corners.shape}")
    if not np.isfinite(corners).all():
        raise ValueError("a box holds NaN or infinity")
    inverted = (corners[:, 2:] < corners[:, :2]).any(axis=1)
    if inverted.any():
        raise ValueError(
            f"the box {_show(corners[inverted.argmax()])} ends before it starts; "
            "boxes are x1 y1 x2 y2, not x y width height"
        )
    return corners


def _column(values: Array, what: str, count: int) -> Array:
    if values.shape not in ((), (count,)):
        raise ValueError(f"{count} boxes need {count} {what}, got the shape {values.shape}")
    return np.broadcast_to(values, count)


def _names(labels: ArrayLike, count: int) -> Array:
    names = []
    for label in _column(np.asarray(labels, object), "labels", count):
        # A table's column of class numbers often arrives as floats.
        if isinstance(label, float | np.floating) and float(label).is_integer():
            label = int(label)
        if not isinstance(label, str | int | np.integer) or not str(label).strip():
            raise ValueError(f"a box's label is a name or a whole number, got {label!r}")
        names.append(str(label).strip())
    return np.array(names, str)


def _flags(flags: ArrayLike | None, what: str, count: int) -> Array:
    values = _column(np.asarray(False if flags is None else flags), f"{what} flags", count)
    if not set(values.tolist()) <= {0, 1}:
        raise ValueError(f"{what} flags are true or false, got {values.tolist()[:5]}")
    return values.astype(bool)
