"""The images of a data set, by name and by place."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ..images.folders import SUFFIXES, UNREAD_SUFFIXES
from .splits import role_in
from .tree import Folders, Tree

# These names only keep labels and images apart, so they say nothing of which belong together.
_LABEL_FOLDER = re.compile(r"labels?(txt)?|ann(s?|ots?|os?|otations?)|xmls?|txts?|jsons?", re.I)
_IMAGE_FOLDER = re.compile(r"(jpeg|png)?images?|imgs?|data", re.I)

Stems = dict[str, list[Path]]
"""Images by their folded names without a suffix."""


class Name(NamedTuple):
    """An image's path as a label writes it."""

    folders: Folders
    stem: str
    suffix: str

    @classmethod
    def parse(cls, text: str) -> "Name":
        *folders, file = text.strip().replace("\\", "/").split("/")
        stem, suffix = os.path.splitext(file)
        if suffix.lower() not in SUFFIXES and suffix.lower() not in UNREAD_SUFFIXES:
            stem, suffix = file, ""
        return cls(tuple(folder for folder in folders if folder != "."), stem, suffix.lower())

    def fits_suffix(self, image: Path) -> bool:
        return not self.suffix or self.suffix == image.suffix.lower()


def is_label_folder(name: str) -> bool:
    return bool(_LABEL_FOLDER.fullmatch(name))


def is_image_folder(name: str) -> bool:
    return bool(_IMAGE_FOLDER.fullmatch(name))


def fold(name: str) -> str:
    """Equal for a name in any case, Unicode form or percent-encoding."""
    return unicodedata.normalize("NFC", unquote(name)).casefold()


@lru_cache(4096)
def telling(folders: Folders) -> Folders:
    """The folders that tell one part of a data set from another, folded."""
    kept = (name for name in folders if not (is_label_folder(name) or is_image_folder(name)))
    return tuple(map(fold, kept))


class ImageIndex:
    """Finds namesakes quickly, even where a thousand folders each hold a `0001.jpg`."""

    def __init__(self, tree: Tree) -> None:
        self.by_stem: Stems = {}
        self.parse = cache(self._parse)
        self._by_folder: dict[Path, Stems] = {}
        for path in tree.images:
            stem = fold(path.stem)
            self.by_stem.setdefault(stem, []).append(path)
            self._by_folder.setdefault(path.parent, {}).setdefault(stem, []).append(path)
        self._ending: dict[Folders, list[Stems]] = {}
        self._starting: dict[Folders, list[Stems]] = {}
        self._through: dict[str, list[Stems]] = {}
        for parent, stems in self._by_folder.items():
            folders = tuple(map(fold, tree.folders(parent)))
            for i in range(len(folders)):
                self._ending.setdefault(folders[i:], []).append(stems)
            for i, name in enumerate(kept := telling(tree.folders(parent)), 1):
                self._starting.setdefault(kept[:i], []).append(stems)
                self._through.setdefault(name, []).append(stems)

    @cached_property
    def roles(self) -> set[str]:
        """The splits that its folders name."""
        return set(filter(None, map(role_in, self._through)))

    @property
    def folder_count(self) -> int:
        return len(self._by_folder)

    def has_folder(self, name: str) -> bool:
        return (fold(name),) in self._ending

    def count_below(self, start: Folders) -> int:
        """The images whose telling folders start with these."""
        return sum(map(len, self._starting.get(start, ())))

    def _parse(self, text: str) -> Name:
        """`a.png` is the stem of `a.png.jpg`, unless there is an `a.png`."""
        name = Name.parse(text)
        whole = name.stem + name.suffix
        if not name.suffix or fold(whole) not in self.by_stem:
            return name
        exists = any(map(name.fits_suffix, self.by_stem.get(fold(name.stem), ())))
        return name if exists else Name(name.folders, whole, "")

    def namesakes(self, names: Collection[Name], own: Folders) -> dict[Name, list[Path]]:
        """For names that the labels in the folder `own` write with the same folders.

        They come from the likeliest places that hold any of the names.
        """
        stems = {name: fold(name.stem) for name in names}
        wanted = set(stems.values())
        for places in self._places(next(iter(names)).folders, telling(own)):
            found: Stems = {}
            for place in places:
                for stem in wanted & place.keys() if len(place) < len(wanted) else wanted:
                    found.setdefault(stem, []).extend(place.get(stem, ()))
            paths = {name: _closest(name, found.get(stem, [])) for name, stem in stems.items()}
            if any(name.fits_suffix(path) for name in paths for path in paths[name]):
                break
        return paths

    def _places(self, written: Folders, own: Folders) -> Iterator[list[Stems]]:
        """The folders that a label names, those near it, those that share a name, and then all."""
        written = tuple(map(fold, written))
        likely = [self._ending.get(written[i:]) for i in range(len(written))]
        likely += [self._starting.get(own[:i]) for i in range(len(own), 0, -1)]
        likely += [self._through.get(name) for name in own[-1:]]
        yield from filter(None, likely)
        yield [self.by_stem]


def _closest(name: Name, paths: list[Path]) -> list[Path]:
    """Case and encoding count only where they tell the images of one folder apart."""
    if len(paths) < 2:
        return paths
    exact = {path.parent for path in paths if path.stem == name.stem}
    return [path for path in paths if path.stem == name.stem or path.parent not in exact]
