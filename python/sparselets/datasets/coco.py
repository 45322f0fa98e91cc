"""Data sets in COCO's JSON: the official layout, and those of Roboflow, CVAT and others."""

import json
import mmap
from functools import partial
from pathlib import Path
from typing import Any

from ..io.errors import naming
from .lists import find_files, read_text
from .records import (
    Box,
    Record,
    Splits,
    flag,
    from_corner_and_size,
    locate,
    locate_image,
    number,
    stated_size,
)
from .splits import UNSPLIT, by_split_name, role, split_in

_PLACES = ("*.json", "*/*.json", "*/[Aa]nnotations/*.json")
_OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")
_IMAGE_FOLDERS = ("images", "JPEGImages", "data", "")


def find_splits(path: Path) -> Splits:
    if path.is_file():
        return {UNSPLIT: partial(_read, path)} if path.suffix.lower() == ".json" else {}
    files = [file for place in _PLACES for file in find_files(path, place) if _is_coco(file)]
    files = [file for file in files if not file.name.startswith(_OTHER_TASKS)] or files
    return {name: partial(_read, file) for name, file in by_split_name(files, path).items()}


def _is_coco(file: Path) -> bool:
    """Without parsing it: the splits that are not asked for may have hundreds of megabytes."""
    if not file.stat().st_size:
        return False
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
        return text.find(b'"images"') >= 0 and text.find(b'"annotations"') >= 0


def _read(file: Path) -> list[Record]:
    with naming(file):
        try:
            document = json.loads(read_text(file))
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"not well-formed JSON ({error})") from None
        images = _by_id(document, "images")
        categories = _by_id(document, "categories")
        boxes: dict[str, list[Box]] = {key: [] for key in images}
        for item in _entries(document, "annotations"):
            with naming(f"annotation {item.get('id', '')}".strip()):
                category = categories[_reference(item, "category_id", categories)]
                boxes[_reference(item, "image_id", images)].append(_box(item, category))
        names = [str(_field(image, "file_name")) for image in images.values()]
        folders = _image_folders(file)
        if names and not locate(names[0], folders):
            folders += _folder_with_all(names, file)
        return [
            Record(
                locate_image(name, folders),
                file,
                boxes[key],
                stated_size(image.get("width"), image.get("height")),
            )
            for name, (key, image) in zip(names, images.items(), strict=True)
        ]


def _entries(document: Any, section: str) -> list[dict[str, Any]]:
    entries = document.get(section) if isinstance(document, dict) else None
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise ValueError(f'not a COCO data set: it has no list of "{section}"')
    return entries


def _field(entry: dict[str, Any], key: str) -> Any:
    if entry.get(key) is None:
        raise ValueError(f'no "{key}" in {json.dumps(entry):.80}')
    return entry[key]


def _id(entry: dict[str, Any], key: str) -> str:
    """Converters write 7, 7.0 and "7"."""
    value = _field(entry, key)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _by_id(document: Any, section: str) -> dict[str, dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = {}
    for entry in _entries(document, section):
        if entries.setdefault(_id(entry, "id"), entry) != entry:
            raise ValueError(f"two {section} have the id {entry['id']}")
    return entries


def _reference(item: dict[str, Any], key: str, entries: dict[str, Any]) -> str:
    if _id(item, key) not in entries:
        raise ValueError(f"its {key} {item[key]} is not in the file")
    return _id(item, key)


def _box(item: dict[str, Any], category: dict[str, Any]) -> Box:
    bbox = _field(item, "bbox")
    if not (isinstance(bbox, list) and len(bbox) == 4):
        raise ValueError(f'"bbox" is {bbox!r:.60}, not [x, y, width, height]')
    # CVAT keeps flags among the attributes.
    flags = item["attributes"] | item if isinstance(item.get("attributes"), dict) else item
    return Box(
        from_corner_and_size(*(number(value, 'a number of "bbox"') for value in bbox)),
        str(_field(category, "name")),
        difficult=any(flag(flags.get(key), key) for key in ("ignore", "difficult")),
        crowd=flag(item.get("iscrowd"), "iscrowd"),
    )


def _image_folders(file: Path) -> list[Path]:
    """The split's own folders come first: other splits may use the same names."""
    roots = [file.parent, file.absolute().parent.parent]
    splits = [split_in(file.stem), file.stem, file.stem.removeprefix("instances_")]
    places = [
        place
        for split in filter(None, splits)
        for folder in _IMAGE_FOLDERS
        for place in (Path(folder, split), Path(split, folder))
    ]
    folders = [root / place for place in places for root in roots]
    folders += [root / folder for root in roots for folder in ("", *_IMAGE_FOLDERS)]
    return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]


def _folder_with_all(names: list[str], file: Path) -> list[Path]:
    """The folder beside the file, under any name, that alone holds all of its images."""
    beside = file.parent.parent if file.parent.name.lower() == "annotations" else file.parent
    folders = [folder for folder in beside.iterdir() if folder.is_dir() and not role(folder.name)]
    full = [folder for folder in folders if all(locate(name, [folder]) for name in names)]
    return full if len(full) == 1 else []
