"""Reads a data set of boxes in any format, and chooses among its splits."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .._typing import PathLike
from ..detection.annotation import Annotation
from .annotate import annotate
from .discover import discover, is_voc
from .records import Contents, Layout, Notes, UnlabelledError
from .splits import UNSPLIT, role, role_in
from .summary import Reading

Labelled = tuple[list[Path], list[Annotation]]

TRAINING = ("trainval", "train")
HELD_OUT = ("test", "val")
_ALL = "all"


def read_dataset(
    path: PathLike, split: str | None = None, *, images: PathLike | None = None
) -> Labelled:
    """The image files of a data set, and an `Annotation` for each.

    Whatever is left out, such as a few missing images, is named in a warning.

    Args:
        path: a folder with labels in the format of VOC, COCO, YOLO, imglab, LabelMe, CVAT, DOTA
            or CSV; or one file that names many images, such as COCO's JSON or YOLO's data.yaml.
        split: such as "train", "val" or "test", or "all". A data set with several needs it.
        images: the folder of the pictures, if they are not in the data set's own folder.
    """
    reading = open_dataset(path, images).read(split)
    for line in reading.note_lines():
        warnings.warn(line, stacklevel=2)
    return reading.images, reading.annotations


def sample_images(source: Path, split: str | None, roles: Sequence[str]) -> list[Path]:
    """For work that needs no labels: the split that has one of `roles`, or else every image."""
    dataset = open_dataset(source) if split else find_dataset(source)
    if dataset is None:
        return [source]
    split = split or dataset.with_first_of(roles)
    if split or source.is_file():
        return list(dataset.contents(split or _ALL).images)
    # A VOC folder also holds segmentation masks.
    return [source / "JPEGImages" if is_voc(source) else source]


class Dataset:
    """A data set whose splits are known, and are read when they are asked for."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path = path
        self._layout = layout
        self._splits = layout.splits
        self._read: dict[str, Contents] = {}

    @property
    def has_splits(self) -> bool:
        return len(self._splits) > 1 or any(map(role, self._splits))

    def has_image(self, file: Path) -> bool:
        """Whether any split has this file, under whichever name."""
        return any(map(file.samefile, self.contents(_ALL).images))

    def test_split(self) -> str:
        """`test` if it has labels, and otherwise `val`."""
        # What learns from trainval has seen val.
        roles = ("test",) if self._with_role("trainval") else HELD_OUT
        for names in map(self._with_role, roles):
            if len(names) > 1:
                break
            if names and self._is_labelled(names[0]):
                return names[0]
        seen = ", since val is part of trainval" * bool(self._with_role("trainval"))
        return self._whole() or self._unnamed_split(f"to test on{seen}")

    def with_first_of(self, roles: Sequence[str]) -> str | None:
        """The split that has the first of these roles, unless several have."""
        names = next(filter(None, map(self._with_role, roles)), [])
        return names[0] if len(names) == 1 else None

    def read_for_training(self, split: str | None) -> Reading:
        """By default the training split, and never one that is held out."""
        split = split or self._whole() or self.with_first_of(TRAINING)
        return self.read(split or self._unnamed_split("to learn from"))

    def read_for_testing(self, split: str | None) -> Reading:
        chosen = split or self.test_split()
        second_best = not split and role(chosen) == "val"
        return self.read(chosen, "there is no labelled test split" * second_best)

    def read(self, split: str | None = None, remark: str = "") -> Reading:
        split = self._only_split() if split is None else split
        contents = self.contents(split)
        notes, strays = Notes(contents.notes), list(self._layout.strays())
        if split not in (_ALL, UNSPLIT) and UNSPLIT in self._splits and len(self._splits) > 1:
            with suppress(ValueError):
                rest, taken = self.contents(UNSPLIT).images, self._in_splits()
                strays += [str(path) for path in rest if rest[path] and path not in taken]
        notes.add("other files of labels, not read", self._layout.unused)
        notes.add("labelled images that are in no split, left out", strays)
        if not (contents.images or contents.missing):
            raise ValueError(f"{self.path}: no images{f' in the split {split}' if split else ''}")
        images, annotations = annotate(contents, notes, self.path)
        formats = sorted(contents.formats)
        return Reading(self.path, formats, split, remark, images, annotations, notes)

    def contents(self, split: str) -> Contents:
        if split not in self._read:
            self._read[split] = self._find(split)
        return self._read[split]

    def _find(self, split: str) -> Contents:
        if split in self._splits:
            return self._layout.read(split)
        if split == _ALL:
            every = Contents()
            for name in self._splits:
                try:
                    every.join(self.contents(name))
                except UnlabelledError:
                    every.notes.add("splits that have no labels, left out", [name])
            return every
        if len(names := self._with_role(role(split))) == 1:
            return self.contents(names[0])
        if list(self._splits) == [UNSPLIT] and role(split) in _roles_in_name(self.path):
            return self.contents(UNSPLIT)
        if split in self._layout.class_splits:
            return self._layout.read(split)
        raise ValueError(f"{self.path}: no split {split!r}; {self._choices()}")

    def _in_splits(self) -> set[Path]:
        return {path for name in self._splits if name for path in self.contents(name).images}

    def _is_labelled(self, split: str) -> bool:
        try:
            return self.contents(split).has_boxes
        except UnlabelledError:
            return False

    def _whole(self) -> str | None:
        """A lone `train` beside other labelled folders is no split: it may be a class."""
        others = [role(name) for name in self._splits if name]
        return _ALL if UNSPLIT in self._splits and others == ["train"] else None

    def _unnamed_split(self, purpose: str) -> str:
        if len(self._splits) == 1 and not role(only := next(iter(self._splits))):
            return only
        raise ValueError(f"{self.path}: say which split {purpose}; {self._choices()}")

    def _with_role(self, wanted: str | None) -> list[str]:
        return [name for name in self._splits if wanted and role(name) == wanted]

    def _only_split(self) -> str:
        """Splits are no choice if they are the same, as in a data.yaml with one folder."""
        if whole := self._whole():
            return whole
        first, *others = self._splits
        with suppress(UnlabelledError):
            if all(self.contents(n).images == self.contents(first).images for n in others):
                return first
        raise ValueError(f"{self.path}: say which split to read; {self._choices()}")

    def _choices(self) -> str:
        names = sorted(filter(None, self._splits))
        return f"it has {', '.join(names)}, or {_ALL}" if names else "it has no splits"


def find_dataset(path: PathLike, images: PathLike | None = None) -> Dataset | None:
    """None for a path in none of the formats."""
    path, folder = Path(path).expanduser(), None if images is None else Path(images).expanduser()
    path.stat()  # raises, with the cause
    if folder:
        os.scandir(folder).close()  # likewise
    layout = discover(path, folder)
    return None if layout is None else Dataset(path, layout)


def open_dataset(path: PathLike, images: PathLike | None = None) -> Dataset:
    dataset = find_dataset(path, images)
    if dataset is None:
        raise ValueError(
            f"{path}: no data set of boxes; expected images with labels in the format of VOC, "
            "COCO, YOLO, imglab, LabelMe, CVAT, DOTA or CSV"
        )
    return dataset


def _roles_in_name(path: Path) -> set[str]:
    names = [path.stem, path.parent.name] if path.is_file() else [path.name]
    return set(filter(None, map(role_in, names)))
