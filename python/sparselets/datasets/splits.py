"""The names of a data set's splits."""

import re
from collections.abc import Iterable
from pathlib import Path

UNSPLIT = ""
"""The name of the only split of a data set that has none."""

_ROLES = {
    "trainval": "trainval",
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def role(name: str) -> str | None:
    """train, val, trainval or test, for a name such as `Training`, `valid` or `test2017`."""
    return _ROLES.get(name.lower().rstrip("0123456789_- "))


def split_in(name: str) -> str | None:
    """The word that names a split in a name such as `instances_val2017`."""
    return next((word for word in reversed(re.split(r"[\W_]+", name)) if role(word)), None)


def split_folder(path: Path, root: Path) -> str:
    """The folder below `root` that puts a file in a split, such as `train`."""
    return next((part for part in path.relative_to(root).parts[:-1] if role(part)), UNSPLIT)


def by_split_folder(paths: Iterable[Path], root: Path) -> dict[str, list[Path]]:
    groups: dict[str, list[Path]] = {}
    for path in paths:
        groups.setdefault(split_folder(path, root), []).append(path)
    return groups


def by_split_name(files: Iterable[Path], root: Path) -> dict[str, Path]:
    """Files that each hold a split, by the split's name or, where that is unclear, their own."""
    names = {file: split_folder(file, root) or split_in(file.stem) for file in files}
    taken = list(names.values())
    if taken == [None]:
        return dict.fromkeys([UNSPLIT], *names)
    return {
        name if name and taken.count(name) == 1 else file.relative_to(root).as_posix(): file
        for file, name in names.items()
    }
