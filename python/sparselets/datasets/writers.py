"""The files of labels for each format that is written, by their paths in the data set."""

import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from ..detection.annotation import Annotation
from ..text import printable

Files = Iterator[tuple[str, str]]
"""Paths and their text."""

_NOT_IN_XML = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Item:
    """An image of the new data set."""

    name: str
    width: int
    height: int
    annotation: Annotation

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    def objects(self) -> Iterator[tuple[list[float], str, bool, bool]]:
        """Each one's corners, its label, and whether it is difficult and a crowd."""
        own = self.annotation
        columns = (own.boxes, own.labels, own.difficult, own.crowd)
        return zip(*(column.tolist() for column in columns), strict=True)


@dataclass(frozen=True)
class Writer:
    image_folder: str
    files: Callable[[Sequence[Item], Sequence[str]], Files]
    """From the images and the list of classes."""


def _yolo(items: Sequence[Item], classes: Sequence[str]) -> Files:
    import yaml

    if any(item.annotation.difficult.any() for item in items):
        warnings.warn(
            "YOLO's format has no flags: difficult boxes become ordinary ones, and crowds are "
            "left out. COCO's format keeps both",
            stacklevel=3,
        )
    numbers = {name: number for number, name in enumerate(classes)}
    for item in items:
        rows = (
            " ".join(map(_decimal, [numbers[label], *_fractions(corners, item)]))
            for corners, label, _, crowd in item.objects()
            if not crowd
        )
        yield f"labels/{item.stem}.txt", _lines(list(rows))
    # Ultralytics insists on a `val`. Label Studio reads classes.txt.
    settings = {"train": "images", "val": "images", "names": dict(enumerate(classes))}
    yield "data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    yield "classes.txt", _lines([printable(name) for name in classes])


def _fractions(corners: list[float], item: Item) -> list[float]:
    """The centre and the size. A box is cut to its image if they would not lie in 0..1."""
    box = np.reshape(corners, (2, 2)) / [item.width, item.height]
    if (abs(box.mean(axis=0) - 0.5) > 0.5).any() or (box[1] - box[0] > 1).any():
        box = box.clip(0, 1)
    return [*box.mean(axis=0), *(box[1] - box[0])]


def _voc(items: Sequence[Item], classes: Sequence[str]) -> Files:
    if unfit := next(filter(_NOT_IN_XML.search, classes), None):
        raise ValueError(f"XML cannot hold the class {unfit!r}; choose the format coco or yolo")
    if any(item.annotation.crowd.any() for item in items):
        warnings.warn("VOC's format has no crowds, so they become difficult boxes", stacklevel=3)
    for item in items:
        yield f"Annotations/{item.stem}.xml", _voc_xml(item)
    yield "ImageSets/Main/default.txt", _lines([item.stem for item in items])
    # CVAT's list of classes has no way to escape its separators.
    plain = [name for name in classes if name.isprintable() and not re.search("^#|:", name)]
    yield "labelmap.txt", _lines(["# label:color_rgb:parts:actions", *(f"{n}:::" for n in plain)])


def _voc_xml(item: Item) -> str:
    def add(parent: Element, **texts: object) -> None:
        for tag, text in texts.items():
            SubElement(parent, tag).text = str(text)

    root = Element("annotation")
    add(root, folder="JPEGImages", filename=item.name)
    add(SubElement(root, "size"), width=item.width, height=item.height, depth=3)
    for (x1, y1, x2, y2), label, difficult, _ in item.objects():
        if min(x2 - x1, y2 - y1) <= 1:
            raise ValueError(f"{item.name}: VOC's format cannot hold a box of one pixel or less")
        element = SubElement(root, "object")
        add(element, name=label, pose="Unspecified", truncated=0, difficult=int(difficult))
        # Corners count from 1 and are inclusive.
        corners = {"xmin": x1 + 1, "ymin": y1 + 1, "xmax": x2, "ymax": y2}
        add(SubElement(element, "bndbox"), **{tag: _decimal(v) for tag, v in corners.items()})
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"


def _coco(items: Sequence[Item], classes: Sequence[str]) -> Files:
    numbers = {name: number for number, name in enumerate(classes, 1)}
    images = []
    objects: list[dict[str, object]] = []
    for number, item in enumerate(items, 1):
        size = {"width": item.width, "height": item.height}
        images.append({"id": number, "file_name": item.name} | size)
        for (x1, y1, x2, y2), label, difficult, crowd in item.objects():
            entry = {
                "id": len(objects) + 1,
                "image_id": number,
                "category_id": numbers[label],
                "bbox": [round(value, 9) for value in (x1, y1, x2 - x1, y2 - y1)],
                "area": round((x2 - x1) * (y2 - y1), 9),
                "segmentation": [],
                "iscrowd": int(crowd),
            }
            objects.append(entry | ({"attributes": {"difficult": True}} if difficult else {}))
    document = {
        "info": {"description": "Written by sparselets"},
        "licenses": [],
        "categories": [{"id": n, "name": name, "supercategory": ""} for name, n in numbers.items()],
        "images": images,
        "annotations": objects,
    }
    yield "annotations/instances_default.json", json.dumps(document) + "\n"


def _decimal(value: float) -> str:
    return f"{value:.10f}".rstrip("0").rstrip(".")


def _lines(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


WRITERS = {
    "yolo": Writer("images", _yolo),
    "voc": Writer("JPEGImages", _voc),
    "coco": Writer("images", _coco),
}
