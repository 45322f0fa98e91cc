"""The names of a data set's splits."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

UNSPLIT = ""
"""The name under which the images that belong to no split are kept."""

_ROLES = {
    "trainval": "trainval",
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "minival": "val",
    "test": "test",
    "testing": "test",
}
# A word that runs on is still a split's name if it cannot start another: not `valve` or `testtube`.
_RUN_ON = re.compile(r"training|testing|validation|(train|val|test)(?=set|data|im(age|g)s?$)", re.I)


@lru_cache(1024)
def role(name: str) -> str | None:
    """train, val, trainval or test, for a name such as `Training`, `valid` or `test2017`."""
    return _ROLES.get(name.lower().rstrip("0123456789_- "))


@lru_cache(1024)
def split_in(name: str) -> str | None:
    """The word that names a split in a name such as `instances_val2017` or `TrainImages`."""
    for word in reversed(re.split(r"[\W_]+", re.sub("(?i)train[-_+ ]val", "trainval", name))):
        if role(word):
            return word
        if start := _RUN_ON.match(word):
            return start[0]
    return None


def role_in(name: str) -> str | None:
    return role(split_in(name) or "")


def splits_of_folders(paths: Iterable[Sequence[str]]) -> dict[Sequence[str], str]:
    """The split of each path of folders.

    In `train/val`, the class `train` has a split `val` if more paths have a split at that depth.
    A name such as `test_images` counts only if every path then has a split, and they differ.
    Otherwise it may be a class, such as `test_tubes`.
    """
    paths = set(paths)

    def by(name_of: Callable[[str], str | None]) -> dict[Sequence[str], str]:
        found = {
            path: {depth: name for depth, name in enumerate(map(name_of, path)) if name}
            for path in paths
        }
        counts = Counter(depth for names in found.values() for depth in names)
        return {
            path: names[max(names, key=counts.__getitem__)] if names else UNSPLIT
            for path, names in found.items()
        }

    exact = by(lambda folder: folder if role(folder) else None)
    loose = {path: exact[path] or name for path, name in by(split_in).items()}
    roles = set(map(role, loose.values()))
    return loose if None not in roles and len(roles) > 1 else exact
