"""The labelled objects of an image, and the rule for when two labels name one class."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Array
from ..boxes import as_boxes, as_column, show_box


@lru_cache(4096, typed=True)
def class_key(name: object) -> str:
    """Equal for the spellings of one class: `Car` and ` car `, or `fire truck` and `fire_truck`."""
    folded = unicodedata.normalize("NFC", str(name)).casefold()
    return " ".join(folded.replace("_", " ").split())


def base_class(name: str) -> str:
    """The name that a model had before `merge` told it apart from a namesake."""
    return re.sub(r"#\d+$", "", name)


def find_class(name: str, classes: Sequence[str]) -> str | None:
    """The class that is spelled exactly so, or else the only one that is another spelling."""
    if name in classes:
        return name
    alike = [own for own in classes if class_key(own) == class_key(name)]
    return alike[0] if len(alike) == 1 else None


class Naming:
    """Which names mean one class: all spellings of it, unless a list of classes has several."""

    def __init__(self, apart: Iterable[str]) -> None:
        self.apart = tuple(sorted(set(apart)))
        """The names that differ only in spelling, and yet are distinct classes."""
        self._contested = set(map(class_key, self.apart))

    @classmethod
    def of(cls, annotations: Iterable["Annotation"], classes: Sequence[str] = ()) -> "Naming":
        """By the annotations' lists of classes, and by `classes`, such as a detector's."""
        lists = {tuple(classes), *(annotation.classes for annotation in annotations)}
        return cls(name for names in lists for name in _declared_apart(names))

    def key(self, name: str) -> tuple[str, str]:
        """Equal for the names of one class. It sorts alphabetically."""
        key = class_key(name)
        return key, name if key in self._contested else ""


@dataclass(frozen=True, eq=False, init=False)
class Annotation:
    """The objects in one image. With no boxes, the image is background.

    A box that is listed twice with one label is one object.

    Args:
        boxes: rows of x1 y1 x2 y2 in pixels. Empty ones are left out, with a warning.
        labels: a class name for each box, or one name for all.
        difficult: true for a box that is neither a target nor background.
        crowd: true for a box around many objects, as in COCO. A crowd is also difficult.
        classes: the data set's list of classes, if it has one. Names in it are distinct classes
            even if they differ only in case, as `K` and `k` do.
    """

    boxes: Array
    """(n, 4), 0-based and half-open. They may overhang the image."""
    labels: Array
    difficult: Array
    crowd: Array
    classes: tuple[str, ...]

    def __init__(
        self,
        boxes: ArrayLike,
        labels: ArrayLike,
        difficult: ArrayLike | None = None,
        crowd: ArrayLike | None = None,
        *,
        classes: Sequence[str] = (),
    ) -> None:
        corners = as_boxes(boxes, single=True)
        names, crowds = _names(labels, len(corners)), _flags(crowd, "crowd", len(corners))
        hard = _flags(difficult, "difficult", len(corners)) | crowds
        first: dict[object, int] = {}  # the row in which each object is first listed
        empty = 0
        listed = zip(corners.round(6).tolist(), names.tolist(), crowds.tolist(), strict=True)
        for row, ((x1, y1, x2, y2), *rest) in enumerate(listed):
            if x2 <= x1 or y2 <= y1:
                empty += 1
            elif (earlier := first.setdefault((x1, y1, x2, y2, *rest), row)) != row:
                hard[earlier] |= hard[row]
        if empty:
            warnings.warn(f"empty boxes left out: {empty}", stacklevel=2)
        kept = np.array(list(first.values()), int)
        columns = {"boxes": corners, "labels": names, "difficult": hard, "crowd": crowds}
        for name, column in columns.items():
            object.__setattr__(self, name, column.take(kept, axis=0))
        if isinstance(classes, str):
            raise TypeError(f"classes is a list of names, got {classes!r}")
        object.__setattr__(self, "classes", _trimmed(tuple(classes)))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, which: Any) -> "Annotation":
        """Some of the objects: `annotation[~annotation.difficult]`."""
        rows = np.atleast_1d(np.arange(len(self))[which])
        columns = (self.boxes, self.labels, self.difficult, self.crowd)
        return Annotation(*(column[rows] for column in columns), classes=self.classes)

    def is_class(self, name: str) -> Array:
        """Which boxes are of this class, in any of its spellings."""
        labels, naming = self.labels.tolist(), Naming(_declared_apart(self.classes))
        spellings = {label for label in set(labels) if naming.key(label) == naming.key(name)}
        return np.array([label in spellings for label in labels], bool)

    def check_inside(self, rows: int, cols: int) -> None:
        """Refuse a box that has no pixel in an image of this size."""
        for box, label in zip(self.boxes.tolist(), self.labels.tolist(), strict=True):
            x1, y1, x2, y2 = box
            if x1 >= cols or y1 >= rows or x2 <= 0 or y2 <= 0:
                raise ValueError(
                    f"the {label} box {show_box(box)} lies outside "
                    f"the image of {cols} x {rows} pixels"
                )


def class_names(annotations: Sequence[Annotation]) -> list[str]:
    """The classes that have boxes, in alphabetical order, each in its most frequent spelling."""
    spellings = _spellings(annotations, Naming.of(annotations))
    return [spellings[key] for key in sorted(spellings)]


def unify_labels(
    annotations: Sequence[Annotation], classes: Sequence[str] = ()
) -> list[Annotation]:
    """With one spelling for each class: that in `classes`, or else its most frequent.

    Afterwards two labels name one class only if they are equal.
    """
    naming = Naming.of(annotations, classes)
    spellings = _spellings(annotations, naming) | {naming.key(name): name for name in classes}
    renamed = {label: spellings[naming.key(label)] for label in _label_counts(annotations)}
    unified = []
    for old in annotations:
        labels = [renamed[label] for label in old.labels.tolist()]
        unknown = tuple(name for name in naming.apart if name not in old.classes)
        same = not unknown and labels == old.labels.tolist()
        unified.append(
            old
            if same
            else replace(old, labels=np.array(labels, str), classes=old.classes + unknown)
        )
    return unified


def _label_counts(annotations: Iterable[Annotation]) -> Counter[str]:
    return Counter(label for annotation in annotations for label in annotation.labels.tolist())


def _spellings(annotations: Iterable[Annotation], naming: Naming) -> dict[tuple[str, str], str]:
    spellings: dict[tuple[str, str], str] = {}
    for label, _ in _label_counts(annotations).most_common():
        spellings.setdefault(naming.key(label), label)
    return spellings


# Every image of a data set has the same list of classes, so these two remember their results.
@lru_cache(16)
def _trimmed(classes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(_names(classes, len(classes)).tolist())


@lru_cache(16)
def _declared_apart(classes: tuple[str, ...]) -> tuple[str, ...]:
    counts = Counter(map(class_key, set(classes)))
    return tuple(name for name in classes if counts[class_key(name)] > 1)


def _names(labels: ArrayLike, count: int) -> Array:
    names = []
    for label in as_column(np.asarray(labels, object), "labels", count):
        # A table's column of class numbers often arrives as floats.
        if isinstance(label, float | np.floating) and float(label).is_integer():
            label = int(label)
        if not isinstance(label, str | int | np.integer) or not str(label).strip():
            raise ValueError(f"a box's label is a name or a whole number, got {label!r}")
        names.append(str(label).strip())
    return np.array(names, str)


def _flags(flags: ArrayLike | None, what: str, count: int) -> Array:
    values = as_column(np.asarray(False if flags is None else flags), f"{what} flags", count)
    if not set(values.tolist()) <= {0, 1}:
        raise ValueError(f"{what} flags are true or false, got {values.tolist()[:5]}")
    return values.astype(bool)
