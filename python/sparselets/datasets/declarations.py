"""Files that describe a data set: data.yaml, Darknet's .data, and lists of classes."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from ..io.errors import naming
from .formats import identify
from .formats.documents import mentions, read_text
from .formats.fields import number
from .formats.yolo import ClassList
from .index import is_label_folder
from .splits import role
from .tree import Tree, common_start

SUFFIXES = (".yaml", ".yml", ".data")
_CLASS_LISTS = ("classes.txt", "_darknet.labels", "labels.txt", "predefined_classes.txt")
_NOTHING: tuple[object, ...] = ("", "null", "~", [])


@dataclass(frozen=True)
class Declaration:
    """A data.yaml or a .data file. It may name the classes, and the places of the splits."""

    file: Path

    @cached_property
    def settings(self) -> dict[str, Any]:
        with naming(self.file):
            text = read_text(self.file)
            if self.file.suffix.lower() == ".data":
                return dict(re.findall(r"(?m)^\s*(\w+)\s*=[ \t]*(.*?)\s*$", text))
            return _parse_yaml(text)

    @cached_property
    def classes(self) -> ClassList | None:
        names = self.settings.get("names", "")
        if names in _NOTHING:
            return None
        if isinstance(names, str) and names.lower().endswith((".names", ".txt", ".list")):
            listing = _locate(names, self.roots)
            if listing is None:
                raise ValueError(f"{self.file}: its list of classes, {names}, is missing")
            return _read_class_list(listing)
        polygons = self.settings.get("task") in ("segment", "obb")
        keypoints = True if "kpt_shape" in self.settings else False if polygons else None
        with naming(self.file):
            return ClassList(_numbered(names), self.file, keypoints)

    @cached_property
    def written_places(self) -> dict[str, list[str]]:
        """For each split, the folders and lists of its images."""
        return {
            key: [str(place) for place in (value if isinstance(value, list) else [value])]
            for key, value in self.settings.items()
            if role(key) and value not in _NOTHING
        }

    @cached_property
    def roots(self) -> list[Path]:
        """Where its paths may start. The folder above counts only if its own holds no data."""
        own = self.file.parent
        above = Path(os.path.normpath(own / ".."))
        has_data = Tree(own).has_images() or any(map(identify, Tree(own).walk()))
        roots = [own] if has_data else [own, above]
        if stated := str(self.settings.get("path", "")).replace("\\", "/"):
            exact = [root / inner / stated for root in roots for inner in ("", "datasets")]
            if folder := next(filter(os.path.isdir, exact), None):
                return [Path(os.path.normpath(folder))]
            # A path from another machine may match in its last folders, or not at all.
            return [*filter(None, [_locate(stated, roots)]), *roots]
        return roots

    def locate(self, place: str, images: Path | None) -> Path | None:
        """Where a split's folder or list is, if anywhere."""
        roots = [images, *self.roots] if images else self.roots
        # Roboflow writes ../train/images for a folder that lies beside data.yaml.
        places = (place for own in self.written_places.values() for place in own)
        if any(os.path.exists(roots[0] / p[3:]) for p in places if p.startswith("../")):
            place = place.removeprefix("../")
        found = _locate(place, roots)
        # `images` is not the missing `train/images`: it may hold the other splits.
        splits = filter(role, PurePosixPath(place.replace("\\", "/")).parts[-2:])
        return found if found and set(splits) <= set(found.absolute().parts) else None


def find_declarations(tree: Tree) -> list[Declaration]:
    """The outermost first, and a data.yaml before its neighbours."""
    files = [
        file
        for file in tree.files(*SUFFIXES)
        if file.name == "data.yaml" or (mentions(file, b"names") and _sets_names(file))
    ]
    files.sort(key=lambda file: (len(file.parts), file.stem != "data"))
    return [Declaration(file) for file in files]


class ClassLists:
    """The lists of classes in a data set. Each folder of YOLO labels takes the nearest."""

    def __init__(self, tree: Tree, declared: Declaration | None) -> None:
        self._tree = tree
        self._declared = declared
        self._by_folder: dict[Path, ClassList | None] = {}

    def for_folder(self, folder: Path) -> ClassList | None:
        if self._declared and self._declared.classes:
            return self._declared.classes
        if folder not in self._by_folder:
            self._by_folder[folder] = self._nearest(folder)
        return self._by_folder[folder]

    @cached_property
    def for_voc(self) -> tuple[str, ...]:
        """The classes in labelmap.txt, which CVAT saves with VOC's files."""
        files = [file for file in self._tree.files(".txt") if file.name == "labelmap.txt"]
        lines = []
        for file in files:
            with naming(file):
                lines += read_text(file).splitlines()
        names = (line.partition(":")[0].strip() for line in lines if not line.startswith("#"))
        return tuple(dict.fromkeys(filter(None, names)))

    @cached_property
    def files(self) -> list[Path]:
        inside = [declaration.file for declaration in find_declarations(self._tree)]
        inside += filter(_is_class_list, self._tree.files(".txt", ".names", ".labels"))
        # A part of a data set, such as one split, takes the names of the whole.
        part = self._tree.root.resolve()
        while not inside and (role(part.name) or is_label_folder(part.name)):
            part = part.parent
            above = sorted(part.iterdir())
            inside = [file for file in above if file.name == "data.yaml" or _is_class_list(file)]
        return inside

    def _nearest(self, folder: Path) -> ClassList | None:
        own = self._tree.folders(folder)

        def rank(file: Path) -> tuple[int, int, bool]:
            theirs = self._tree.folders(file.parent)
            shared = common_start(own, theirs)
            return shared, -len(theirs), file.suffix.lower() in SUFFIXES

        for best in sorted(set(map(rank, self.files)), reverse=True):
            lists = [found for f in self.files if rank(f) == best and (found := _classes_in(f))]
            if others := [other for other in lists if other.classes != lists[0].classes]:
                raise ValueError(f"{lists[0].source} and {others[0].source} list different classes")
            if lists:
                return lists[0]
        return None


def _sets_names(file: Path) -> bool:
    """Whether `names` is a setting, and not just a word in it."""
    return bool(re.search(rb"""(?m)(^|[\xbf{,])[ \t]*["']?names["']?\s*[:=]""", file.read_bytes()))


def _is_class_list(file: Path) -> bool:
    listed = file.name.lower() in _CLASS_LISTS or file.suffix.lower() == ".names"
    return listed and file.is_file() and identify(file) is None


def _classes_in(file: Path) -> ClassList | None:
    return Declaration(file).classes if file.suffix.lower() in SUFFIXES else _read_class_list(file)


def _read_class_list(file: Path) -> ClassList:
    """A line's number is its class, so blank lines count."""
    with naming(file):
        return ClassList(dict(enumerate(map(str.strip, read_text(file).splitlines()))), file)


def _parse_yaml(text: str) -> dict[str, Any]:
    import yaml

    try:
        # As text, so that classes called `no` or `007` keep their names.
        settings = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"not well-formed YAML ({' '.join(str(error).split())})") from None
    if not isinstance(settings, dict):
        raise ValueError("not a YOLO data set: it has no `names`")
    return settings


def _numbered(names: Any) -> dict[int, str]:
    if isinstance(names, list):
        names = {str(i): name for i, name in enumerate(names)}
    if not (isinstance(names, dict) and all(isinstance(name, str) for name in names.values())):
        raise ValueError("`names` must list the classes, as in `names: [cat, dog]`")
    return {int(number(key, "a class number")): name for key, name in names.items()}


def _locate(name: str, roots: list[Path]) -> Path | None:
    """Where a path leads. Leading folders may be those of the machine that it was written on."""
    parts = PurePosixPath(name.strip().replace("\\", "/")).parts or (".",)
    paths = (root.joinpath(*parts[i:]) for i in range(len(parts)) for root in roots)
    return next((Path(os.path.normpath(path)) for path in paths if os.path.exists(path)), None)
