"""Reads a data set of boxes in any format, and chooses among its splits."""

import errno
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .._typing import PathLike
from ..detection.annotation import Annotation
from . import coco, imglab, voc, yolo
from .records import Record, Splits, annotate
from .splits import UNSPLIT, role, split_in

Labelled = tuple[list[Path], list[Annotation]]

TRAINING = ("trainval", "train")
HELD_OUT = ("test", "val")
_ALL = "all"
_FORMATS = (
    yolo.find_splits,
    coco.find_splits,
    imglab.find_splits,
    voc.find_splits,
    yolo.find_splits_by_class_list,
)


def read_dataset(path: PathLike, split: str | None = None) -> Labelled:
    """The image files of a data set, and an `Annotation` for each.

    Args:
        path: a folder in the layout of VOC, labelImg, COCO, YOLO or imglab; or COCO's JSON file,
            YOLO's data.yaml or imglab's XML file.
        split: such as "train", "val" or "test", or "all". A data set with several needs it.
    """
    dataset = open_dataset(path)
    return dataset.read(split)


def read_training_set(path: PathLike, split: str | None = None) -> Labelled:
    """As `read_dataset`, but by default the training split, and never one that is held out."""
    dataset = open_dataset(path)
    return dataset.read(split or dataset.training_split())


def sample_images(source: Path, split: str | None, roles: Sequence[str]) -> list[Path]:
    """For work that needs no labels: the split that has one of `roles`, or else every image."""
    dataset = open_dataset(source) if split else find_dataset(source)
    if dataset is None:
        return [source]
    split = split or dataset.with_first_of(roles)
    if split or source.is_file():
        return [record.image for record in dataset.records(split or _ALL)]
    # A VOC folder also holds segmentation masks.
    return [source / "JPEGImages" if voc.is_voc(source) else source]


@dataclass(frozen=True)
class Dataset:
    """A data set whose splits are known but not yet read."""

    path: Path
    splits: Splits

    def training_split(self) -> str:
        return self._default(TRAINING, "to learn from")

    def test_split(self) -> str:
        # COCO and YOLO sets usually publish labels for val alone; VOC's figures are for test.
        roles = ("test",) if voc.is_voc(self.path) else HELD_OUT
        return self._default(roles, "to test on")

    def read(self, split: str | None = None) -> Labelled:
        records = self.records(self._only_split() if split is None else split)
        if not records:
            raise ValueError(f"{self.path}: no images{f' in the split {split}' if split else ''}")
        return annotate(records)

    def with_first_of(self, roles: Sequence[str]) -> str | None:
        """The split that has the first of these roles, unless several have."""
        names = next(filter(None, map(self._with_role, roles)), [])
        return names[0] if len(names) == 1 else None

    def _default(self, roles: Sequence[str], purpose: str) -> str:
        if name := self.with_first_of(roles):
            return name
        if len(self.splits) == 1 and not role(only := next(iter(self.splits))):
            return only
        raise ValueError(f"{self.path}: say which split {purpose}; {self._choices()}")

    def _with_role(self, wanted: str | None) -> list[str]:
        return [name for name in self.splits if wanted and role(name) == wanted]

    def _only_split(self) -> str:
        """Splits are no choice if they are the same, as in a data.yaml with one folder."""
        first, *others = self.splits.values()
        if any(other.args != first.args for other in others):
            raise ValueError(f"{self.path}: say which split to read; {self._choices()}")
        return next(iter(self.splits))

    def records(self, split: str) -> list[Record]:
        if split in self.splits:
            return _distinct(self.splits[split]())
        if split == _ALL:
            every = (record for name in self.splits for record in self.records(name))
            return list({record.image: record for record in every}.values())
        if len(names := self._with_role(role(split))) == 1:
            return self.records(names[0])
        if list(self.splits) == [UNSPLIT] and role(split) in _roles_in_name(self.path):
            return self.records(UNSPLIT)
        if split in (lists := voc.find_class_lists(self.path)):
            return lists[split]()
        raise ValueError(f"{self.path}: no split {split!r}; {self._choices()}")

    def _choices(self) -> str:
        names = sorted(filter(None, self.splits))
        return f"it has {', '.join(names)}, or {_ALL}" if names else "it has no splits"


def find_dataset(path: PathLike) -> Dataset | None:
    """None for a path in none of the formats."""
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    for find_splits in [voc.find_splits] if voc.is_voc(path) else _FORMATS:
        if splits := find_splits(path):
            return Dataset(path, splits)
    return None


def open_dataset(path: PathLike) -> Dataset:
    dataset = find_dataset(path)
    if dataset is None:
        raise ValueError(
            f"{path}: no data set of boxes; expected VOC's XML files, COCO's JSON, "
            "YOLO's data.yaml or classes.txt, or imglab's XML"
        )
    return dataset


def _roles_in_name(path: Path) -> set[str | None]:
    names = [path.stem, path.parent.name] if path.is_file() else [path.name]
    return {role(word) for word in map(split_in, names) if word}


def _distinct(records: list[Record]) -> list[Record]:
    seen: dict[Path, Record] = {}
    for record in records:
        first = seen.setdefault(record.image, record)
        if first is not record:
            sources = " and ".join(dict.fromkeys(map(str, (first.source, record.source))))
            raise ValueError(f"{sources}: {record.image} is labelled twice")
    return records
