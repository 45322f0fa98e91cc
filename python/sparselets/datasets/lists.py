"""Lists of images: text files, and folders with a subfolder per class."""

import re
from collections.abc import Iterator
from pathlib import Path

from .._typing import PathLike
from ..detection.annotation import class_key
from ..images.folders import find_images, is_hidden
from ..io.errors import naming
from .formats.documents import read_text
from .splits import role

_LAST_COLUMN = re.compile(r"[\s,;]+[^\s,;]*$")


def read_lines(path: PathLike) -> list[str]:
    """The lines that are not blank, trimmed."""
    with naming(path):
        lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
        if not lines:
            raise ValueError("the list is empty")
    return lines


def readings(line: str) -> Iterator[str]:
    """The names that a line may hold, longest first: it may have spaces, and further columns."""
    while line:
        yield line.strip("\"'").replace("\\", "/")
        line, shortened = _LAST_COLUMN.subn("", line)
        if not shortened:
            return


def read_class_folders(folder: PathLike) -> tuple[list[Path], list[str]]:
    """Every image below `folder`, labelled with the name of its class's folder."""
    images: list[Path] = []
    labels: list[str] = []
    for subfolder, label in _class_folders(Path(folder)):
        found = list(find_images(subfolder))
        if not found:
            raise ValueError(f"{subfolder}: this class folder holds no images")
        images += found
        labels += [label] * len(found)
    if not images:
        raise ValueError(f"{folder}: expected a folder of images for each class, found none")
    return images, _one_spelling(labels)


def read_class_list(folder: PathLike, listing: PathLike) -> tuple[list[Path], list[str]]:
    """Lines of `class/image.jpg` below `folder`. An image's own folder is its class."""
    labelled = {}
    for line in read_lines(listing):
        paths = (_below(Path(folder), name) for name in readings(line))
        relative = next((path for path in paths if Path(folder, path).is_file()), None)
        if relative is None:
            raise ValueError(f"{listing}: {line!r} is not in {folder}")
        if len(relative.parts) < 2 or ".." in relative.parts:
            raise ValueError(f"{listing}: expected class/image, got {line!r}")
        labelled[Path(folder, relative)] = _class_of(relative.parent)
    return list(labelled), _one_spelling(list(labelled.values()))


def _below(folder: Path, name: str) -> Path:
    """SUN's and Places' lists start each line with a slash."""
    if Path(name).is_relative_to(folder.absolute()):
        return Path(name).relative_to(folder.absolute())
    return Path(name.lstrip("/"))


def _class_of(folder: Path) -> str:
    """Its name; but a/apartment/outdoor and c/church/outdoor, under letters, are two classes."""
    for i, part in enumerate(folder.parts[:-1]):
        if _is_initial(part, folder.parts[i + 1]):
            return "/".join(folder.parts[i + 1 :])
    return folder.name


def _is_initial(letter: str, name: str) -> bool:
    return len(letter) == 1 < len(name) and name.lower().startswith(letter.lower())


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if path.is_dir() and not is_hidden(path.name)]


def _class_folders(root: Path) -> list[tuple[Path, str]]:
    folders = _subfolders(root)
    inner = {folder: _subfolders(folder) for folder in folders}
    splits = [folder for folder in folders if role(folder.name)]
    # A lone `train` that holds images is a class of vehicles.
    if len(splits) > 1 or any(inner[folder] for folder in splits):
        raise ValueError(
            f"{root}: {' and '.join(folder.name for folder in splits)} hold splits, not classes; "
            f"give one of them, such as {splits[0]}"
        )
    if all(
        names and all(_is_initial(folder.name, path.name) for path in names)
        for folder, names in inner.items()
    ):
        leaves = [leaf for names in inner.values() for n in names for leaf in _subfolders(n) or [n]]
        return [(leaf, _class_of(leaf.relative_to(root))) for leaf in leaves]
    return [(folder, folder.name) for folder in folders]


def _one_spelling(labels: list[str]) -> list[str]:
    spellings: dict[str, str] = {}
    return [spellings.setdefault(class_key(label), label) for label in labels]
