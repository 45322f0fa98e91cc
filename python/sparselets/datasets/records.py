"""What the readers of labels yield."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

Corners = tuple[float, float, float, float]
"""x1 y1 x2 y2, 0-based and half-open."""

UNNAMED = "object"
"""The class of boxes that have no label."""
LARGEST_FRACTION = 2
"""A coordinate past this is in pixels: a fraction of an image's side does not overhang so far."""

# Notes that several steps make, or look for.
MISSING = "missing images, left out"
DAMAGED = "images that cannot be read, left out"
UNLABELLED = "images that are not labelled yet, left out"


class Box(NamedTuple):
    corners: Corners
    label: str
    difficult: bool = False
    crowd: bool = False

    @property
    def is_empty(self) -> bool:
        x1, y1, x2, y2 = self.corners
        return x2 <= x1 or y2 <= y1


@dataclass(frozen=True)
class Record:
    """One image, as a file of labels describes it."""

    name: str
    """The image's path as the file writes it; empty if it does not."""
    source: Path
    """The file of labels."""
    boxes: Sequence[Box]
    size: tuple[float, float] = (0, 0)
    """The width and height that the labels state; 0 where they do not."""
    classes: tuple[str, ...] = ()
    """The list of classes, in formats that have one."""
    normalized: bool = False
    """Whether corners are fractions of the image's sides."""
    ignores_exif: bool = False
    """Whether corners refer to the pixels as they are stored, rather than the upright picture."""
    other_shapes: int = 0
    """How many points and lines were passed over."""
    split: str = ""
    """The split that the file itself gives the image."""
    doubt: str = ""
    """Why the boxes may be misread. It is an error if most images of a split have one."""


class Notes(dict[str, list[str]]):
    """What was left out or assumed in reading, each with the names of the files concerned."""

    def add(self, what: str, names: Sequence[object]) -> None:
        if names:
            self.setdefault(what, []).extend(map(str, names))


@dataclass
class Contents:
    """A split whose images have been found, but not yet opened."""

    images: dict[Path, list[Record]] = field(default_factory=dict)
    """The records of each image. One with none is background."""
    formats: set[str] = field(default_factory=set)
    missing: list[str] = field(default_factory=list)
    """The images that are labelled or listed, and were not found."""
    notes: Notes = field(default_factory=Notes)

    def join(self, other: "Contents") -> None:
        """Take in another split. An image that both have keeps its first labels."""
        self.images |= {
            path: own for path, own in other.images.items() if not self.images.get(path)
        }
        self.formats |= other.formats
        self.missing = list(dict.fromkeys(self.missing + other.missing))
        for what, names in other.notes.items():
            self.notes[what] = list(dict.fromkeys(self.notes.get(what, []) + names))

    @property
    def has_boxes(self) -> bool:
        return any(record.boxes for records in self.images.values() for record in records)


@dataclass(frozen=True)
class Layout:
    """A data set whose splits are known but not yet read."""

    splits: Sequence[str]
    read: Callable[[str], Contents]
    class_splits: Sequence[str] = ()
    """VOC's lists for single classes, such as `car_test`."""
    unused: Sequence[str] = ()
    """The files of labels that give way to others."""
    strays: Callable[[], Sequence[str]] = tuple
    """The labelled images that are in no split."""


class UnlabelledError(ValueError):
    """A split that is named but not there, or whose images have no labels."""
