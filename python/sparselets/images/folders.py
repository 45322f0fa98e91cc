"""Finding the images in a folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from .._typing import PathLike

SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .tif .tiff .bmp .gif .webp .avif .jp2 .ppm .pgm .pbm .pnm".split()  # noqa: SIM905
)
# Photographs that cannot be decoded. They are listed, so that reading them says so.
RAW_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"})
UNREAD_SUFFIXES = RAW_SUFFIXES | {".heic", ".heif", ".hif", ".jxl"}

# Thumbnails, deleted files and old copies, as archivers, file servers and Windows keep them.
_HOUSEKEEPING = frozenset(
    "__macosx @eadir #recycle #snapshot @recycle @recently-snapshot $recycle.bin".split()  # noqa: SIM905
)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _HOUSEKEEPING


def find_images(
    folder: PathLike, on_error: Callable[[OSError], None] | None = None
) -> Iterator[Path]:
    """Image files in a folder and below it, each once, in a stable order, without hidden ones.

    A folder that cannot be listed raises, or is passed to `on_error` and skipped.
    """
    root = Path(os.path.realpath(folder))
    visited: set[str] = set()

    def walk(here: Path) -> Iterator[Path]:
        real = os.path.realpath(here)
        if real in visited:
            return
        visited.add(real)
        try:
            names = sorted(name for name in os.listdir(here) if not is_hidden(name))
        except OSError as error:
            if on_error is None:
                raise
            on_error(error)
            return
        paths = [here / name for name in names]
        readable = {path.stem for path in paths if path.suffix.lower() in SUFFIXES}
        for path in paths:
            if os.path.islink(path) and _is_found_anyway(path, root):
                continue
            suffix = path.suffix.lower()
            if os.path.isdir(path):
                yield from walk(path)
            elif suffix in SUFFIXES or (suffix in UNREAD_SUFFIXES and path.stem not in readable):
                yield path

    return walk(Path(folder))


def _is_found_anyway(link: Path, root: Path) -> bool:
    """Whether a link leads back up the tree, or to what the walk finds under its own name."""
    target = Path(os.path.realpath(link))
    if root.is_relative_to(target):
        return True
    if not target.is_relative_to(root) or any(map(is_hidden, target.relative_to(root).parts)):
        return False
    return os.path.isdir(target) or (os.path.isfile(target) and target.suffix.lower() in SUFFIXES)
