"""Data sets with an XML file for each image: in PASCAL VOC's layout, or as labelImg saves them."""

from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path, PureWindowsPath
from xml.etree.ElementTree import Element

from .._typing import PathLike
from ..images import SUFFIXES, find_images
from ..io.errors import naming
from ..io.xml import child, read_xml, root_tag
from .lists import find_files, read_lines, readings
from .records import Box, Record, Splits, flag, note, number, stated_size
from .splits import by_split_folder, role, split_folder

_XML_FOLDERS = ("annotations", "annotation", "xmls", "xml", "labels")
_IMAGE_FOLDERS = ("jpegimages", "images", "image", "imgs", "img")


def is_voc(folder: PathLike) -> bool:
    return Path(folder, "Annotations").is_dir() and Path(folder, "JPEGImages").is_dir()


def find_splits(folder: Path) -> Splits:
    if not folder.is_dir():
        return {}
    layout = _Layout(folder)
    if all(root_tag(file) not in ("annotation", None) for file in layout.files):
        return {}
    if lists := _lists(folder):
        return {path.stem: partial(layout.read_list, path) for path in lists}
    groups = by_split_folder(layout.files, folder)
    return {name: partial(layout.read_files, files, name) for name, files in groups.items()}


def find_class_lists(folder: Path) -> Splits:
    """Every list, with those for single classes, such as `car_test`."""
    lists = folder.glob("ImageSets/Main/*.txt")
    return {path.stem: partial(_Layout(folder).read_list, path) for path in lists}


def _lists(folder: Path) -> list[Path]:
    """Without the lists for single classes that lie beside them, such as `car_test`."""
    for place in ("ImageSets/Main", "ImageSets"):
        if lists := find_files(folder / place, "*.txt"):
            names = {path.stem for path in lists}
            return [path for path in lists if path.stem.partition("_")[2] not in names]
    return [path for path in find_files(folder, "*.txt") if role(path.stem)]


class _Layout:
    """Pairs XML files with images by their paths, less the folders that only keep them apart."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def files(self) -> list[Path]:
        return find_files(self.root / "Annotations" if is_voc(self.root) else self.root, "**/*.xml")

    @cached_property
    def images(self) -> dict[str, list[Path]]:
        images: dict[str, list[Path]] = {}
        for path in find_images(self.root / "JPEGImages" if is_voc(self.root) else self.root):
            images.setdefault(self._key(path), []).append(path)
        return images

    def read_list(self, listing: Path) -> list[Record]:
        by_key = {self._key(file): file for file in self.files}
        chosen = {}
        for line in read_lines(listing):
            keys = [key for name in readings(line) for key in _listed_keys(name)]
            key = next((key for key in keys if key in by_key or key in self.images), None)
            if key is None:
                raise ValueError(f"{listing}: {line!r} is not the name of an image in {self.root}")
            if key not in by_key:
                raise ValueError(f"{listing}: {self.images[key][0]} has no XML file")
            chosen[key] = by_key[key]
        return [self._read(file) for file in chosen.values()]

    def read_files(self, files: Iterable[Path], split: str) -> list[Record]:
        records = [self._read(file) for file in files]
        labelled = {self._key(record.image) for record in records}
        bare = [paths[0] for key, paths in self.images.items() if key not in labelled]
        bare = [path for path in bare if split_folder(path, self.root) == split]
        # labelImg saves nothing for an image without objects, nor for one that was never opened.
        if len(bare) > len(records):
            note("most images have no XML file, so they count as unlabelled and are left out", bare)
            return records
        return sorted([*records, *(Record(path, None) for path in bare)], key=lambda r: r.image)

    def _key(self, path: Path) -> str:
        return _key(path.parts[len(self.root.parts) : -1], path.stem)

    def _read(self, file: Path) -> Record:
        with naming(file):
            root = read_xml(file)
            if root.tag != "annotation":
                raise ValueError(f"expected <annotation>, got <{root.tag}>")
            size = [root.findtext(f"size/{side}", "").strip() for side in ("width", "height")]
            # Only objects: the `part` boxes inside a person are not.
            boxes = [_box(item) for item in root.findall("object")]
            return Record(self._image(file, root), file, boxes, stated_size(*size))

    def _image(self, file: Path, root: Element) -> Path:
        """<filename> goes stale when files are renamed, so it only settles doubts."""
        named = PureWindowsPath(root.findtext("filename", "").strip()).name
        images = self.images.get(self._key(file), [])
        if len(images) == 1:
            return images[0]
        candidates = images or self.images.get(self._key(file.parent / named), [])
        if exact := [image for image in candidates if image.name.lower() == named.lower()]:
            return exact[0]
        if images:
            raise ValueError(f"<filename> does not say if it is for {images[0]} or {images[1]}")
        raise ValueError(f"its image {named or file.stem} is missing")


def _key(folders: Iterable[str], stem: str) -> str:
    kept = [name for name in folders if name.lower() not in (*_XML_FOLDERS, *_IMAGE_FOLDERS)]
    return "/".join([*kept, stem])


def _listed_keys(name: str) -> list[str]:
    """A list may give a suffix, and folders that lead to the data set."""
    path = PureWindowsPath(name)
    stems = [path.name, *([path.stem] if path.suffix.lower() in {*SUFFIXES, ".xml"} else [])]
    folders = path.parts[:-1]
    return [_key(folders[i:], stem) for i in range(len(folders) + 1) for stem in stems]


def _box(item: Element) -> Box:
    corners = child(item, "bndbox")
    x1, y1, x2, y2 = (
        number((child(corners, tag).text or "").strip(), f"<{tag}>")
        for tag in ("xmin", "ymin", "xmax", "ymax")
    )
    if x2 < x1 or y2 < y1:
        raise ValueError(f"the box {[x1, y1, x2, y2]} is not xmin <= xmax, ymin <= ymax")
    # Corners count from 1 and are inclusive, but equal ones are a stray click, not one pixel.
    first = 1 if x1 < x2 and y1 < y2 else 0
    return Box(
        (x1 - first, y1 - first, x2, y2),
        child(item, "name").text or "",
        difficult=flag(item.findtext("difficult", ""), "<difficult>"),
    )
