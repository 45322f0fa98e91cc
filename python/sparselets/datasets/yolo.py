"""Data sets in YOLO's format: a text file for each image, and data.yaml or a list of classes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..images import find_images
from ..io.errors import naming
from .lists import find_files, read_lines, read_text
from .records import Box, Record, Splits, from_corner_and_size, locate, locate_image, number
from .splits import by_split_folder, role

_YAML = (".yaml", ".yml")
_CLASS_LISTS = ("classes.txt", "*.names", "_darknet.labels")
_LARGEST_FRACTION = 2  # past this a box does not overhang: it is in pixels


@dataclass(frozen=True)
class _Classes:
    names: dict[int, str]
    source: Path
    keypoints: bool = False
    """Whether the numbers after a box are keypoints; otherwise a long line is a polygon."""


def find_splits(path: Path) -> Splits:
    """The splits that a data.yaml names."""
    if path.is_file():
        return _from_yaml(path) if path.suffix.lower() in _YAML else {}
    files = [file for suffix in _YAML for file in find_files(path, f"*{suffix}")]
    files = [file for file in files if file.stem == "data"] or [
        file for file in files if b"names" in file.read_bytes()
    ]
    if len(files) > 1:
        raise ValueError(f"{path}: name one of {', '.join(file.name for file in files)}")
    return _from_yaml(files[0]) if files else {}


def find_splits_by_class_list(folder: Path) -> Splits:
    """The splits of a folder with a classes.txt, as labelImg, Label Studio and Darknet have."""
    places = [depth + name for depth in ("", "*/", "*/*/") for name in _CLASS_LISTS]
    lists = [file for place in places for file in find_files(folder, place)]
    if not lists:
        return {}
    names = _read_names(lists[0])
    if others := [file for file in lists if _read_names(file) != names]:
        raise ValueError(f"{lists[0]} and {others[0]} list different classes")
    return _from_folder(folder, _Classes(names, lists[0]))


def _from_folder(folder: Path, classes: _Classes) -> Splits:
    listings = [file for file in find_files(folder, "*.txt") if role(file.stem)]
    # test.txt may be the labels of test.jpg.
    listings = [file for file in listings if len(list(folder.glob(f"{file.stem}.*"))) == 1]
    if listings:
        return {
            file.stem: partial(_read_places, [file.name], [folder], classes) for file in listings
        }
    groups = by_split_folder(find_images(folder), folder)
    return {name: partial(_read_images, images, classes) for name, images in groups.items()}


def _read_names(file: Path) -> dict[int, str]:
    """A line's number is its class, so blank lines count."""
    with naming(file):
        return dict(enumerate(line.strip() for line in read_text(file).splitlines()))


def _from_yaml(file: Path) -> Splits:
    import yaml

    with naming(file):
        try:
            # As text, so that classes called `no` or `007` keep their names.
            settings = yaml.load(read_text(file), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise ValueError(f"not well-formed YAML ({' '.join(str(error).split())})") from None
        if not isinstance(settings, dict):
            raise ValueError("not a YOLO data set: it has no `names`")
        classes = _Classes(_yaml_names(settings.get("names")), file, "kpt_shape" in settings)
    roots = [file.parent, file.absolute().parent.parent]
    if stated := str(settings.get("path", "")):
        # A path from another machine may match in its last folders, or not at all.
        exact = [root / stated for root in roots if (root / stated).is_dir()]
        roots = exact or [*filter(None, [locate(stated, roots)]), *roots]
    splits: Splits = {
        key: partial(_read_places, value if isinstance(value, list) else [value], roots, classes)
        for key, value in settings.items()
        if role(key) and value not in ("", "null", "~", [])
    }
    return splits or _from_folder(file.parent, classes)


def _yaml_names(names: Any) -> dict[int, str]:
    if isinstance(names, list):
        names = {str(i): name for i, name in enumerate(names)}
    if not (isinstance(names, dict) and all(isinstance(name, str) for name in names.values())):
        raise ValueError("`names` must list the classes, as in `names: [cat, dog]`")
    return {int(number(key, "a class number")): name for key, name in names.items()}


def _read_places(places: list[Any], roots: list[Path], classes: _Classes) -> list[Record]:
    """Each place is a folder of images or a list of them."""
    images: list[Path] = []
    for place in map(str, places):
        # Roboflow writes ../train/images for a folder that lies beside data.yaml.
        inside = roots[0] / place.removeprefix("../")
        found = inside if inside.exists() else locate(place, roots)
        if found is None or _loses_split(place, found):
            raise ValueError(f"{classes.source}: {place} is missing from {roots[0]}")
        if found.is_dir():
            images += find_images(found)
            continue
        lines = read_lines(found)
        with naming(found):
            images += [locate_image(line, [found.parent, *roots]) for line in lines]
    return _read_images(dict.fromkeys(images), classes)


def _loses_split(place: str, found: Path) -> bool:
    """`images` is not the missing `train/images`: it may hold the other splits."""
    return any(role(part) and part not in found.parts for part in Path(place).parts[-2:])


def _read_images(images: Iterable[Path], classes: _Classes) -> list[Record]:
    records = []
    owners: dict[Path, Path] = {}
    for image in images:
        file = _label_file(image)
        if file and owners.setdefault(file, image) != image:
            raise ValueError(f"{file} may be for {owners[file]} or {image}; remove one")
        boxes = _read_boxes(file, classes) if file else []
        records.append(Record(image, file, boxes, normalized=True))
    if records and not owners:
        raise ValueError(f"{records[0].image.parent}: no image has a .txt file of labels")
    return records


def _label_file(image: Path) -> Path | None:
    """Where the last `images` of the path is `labels`, or beside the image."""
    parts = image.with_suffix(".txt").parts
    folders = [i for i, part in enumerate(parts) if part.lower() in ("images", "jpegimages")]
    files = [Path(*parts[:i], "labels", *parts[i + 1 :]) for i in folders[-1:]]
    files += [Path(*parts), image.parent / "labels" / parts[-1]]
    return next((file for file in files if file.is_file()), None)


def _read_boxes(file: Path, classes: _Classes) -> list[Box]:
    boxes = []
    with naming(file):
        for count, line in enumerate(read_text(file).splitlines(), 1):
            if line.strip():
                with naming(f"line {count}"):
                    boxes.append(_box([number(word, "a value") for word in line.split()], classes))
    return boxes


def _box(numbers: list[float], classes: _Classes) -> Box:
    index, *values = numbers
    if not (index.is_integer() and classes.names.get(int(index))):
        raise ValueError(f"{classes.source.name} has no class {index:g}; they count from 0")
    # A fifth value is a confidence.
    if len(values) in (4, 5) or (classes.keypoints and len(values) > 4):
        x, y, width, height = values[:4]
        corners = from_corner_and_size(x - width / 2, y - height / 2, width, height)
    elif len(values) >= 6 and len(values) % 2 == 0:
        corners = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    else:
        raise ValueError(f"expected class x y width height, got {len(numbers)} numbers")
    if max(corners) > _LARGEST_FRACTION:
        raise ValueError("the box lies outside the image; give fractions of its sides, not pixels")
    return Box(corners, classes.names[int(index)])
