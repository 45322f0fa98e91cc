"""The files of a data set, from one walk of its folder."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ..images.folders import SUFFIXES, UNREAD_SUFFIXES, is_hidden

Folders = tuple[str, ...]

_NO_DATA = frozenset({"site-packages", "node_modules", "__pycache__", "lost+found"})


class Tree:
    """The files in some folders and below them, in a stable order and without hidden ones.

    Unlike `find_images` it keeps every link under its own name, since labels refer to names.
    """

    def __init__(self, *folders: Path) -> None:
        whole = {os.path.abspath(folder): folder for folder in folders}
        self.tops = [
            folder
            for path, folder in whole.items()
            if not any(path != other and Path(path).is_relative_to(other) for other in whole)
        ]
        self.root = self.tops[0] if len(self.tops) == 1 else Path(os.path.commonpath(list(whole)))
        self._folders: dict[Path, Folders] = {}

    def files(self, *suffixes: str) -> list[Path]:
        return [path for suffix in suffixes for path in self._by_suffix.get(suffix, ())]

    @cached_property
    def images(self) -> list[Path]:
        """With those that cannot be decoded, such as HEIC, unless a copy lies beside them."""
        images = self.files(*SUFFIXES)
        if unread := self.files(*UNREAD_SUFFIXES):
            copies = {path.with_suffix("") for path in images}
            images += [path for path in unread if path.with_suffix("") not in copies]
        return sorted(images, key=lambda path: path.parts)

    def walk(self) -> Iterator[Path]:
        """Every file, lazily, for a search that may stop early."""
        return (path for top in self.tops for path in _walk(top, ()))

    def has_images(self) -> bool:
        return any(path.suffix.lower() in SUFFIXES for path in self.walk())

    def folders(self, folder: Path) -> Folders:
        """The names of the folders that lead from the root to this one."""
        if folder not in self._folders:
            self._folders[folder] = Path(os.path.relpath(folder, self.root)).parts
        return self._folders[folder]

    def show(self, file: Path) -> str:
        return "/".join((*self.folders(file.parent), file.name))

    def images_in(self, folder: Path) -> list[Path]:
        start = self.folders(folder)
        return [path for path in self.images if self.folders(path.parent)[: len(start)] == start]

    @cached_property
    def _by_suffix(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for path in self.walk():
            files.setdefault(path.suffix.lower(), []).append(path)
        return files


def common_start(first: Sequence[str], second: Sequence[str]) -> int:
    """How many folders two paths have in common before they part."""
    pairs = zip(first, second, strict=False)
    return next((i for i, (a, b) in enumerate(pairs) if a != b), min(len(first), len(second)))


def _walk(folder: Path, above: tuple[str, ...]) -> Iterator[Path]:
    real = os.path.realpath(folder)
    if any(Path(other).is_relative_to(real) for other in above):  # a link that leads back up
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if is_hidden(entry.name) or entry.name in _NO_DATA:
            continue
        if entry.is_dir():
            yield from _walk(folder / entry.name, (*above, real))
        elif entry.is_file():
            yield folder / entry.name
