"""Data sets in the layout of PASCAL VOC."""

from pathlib import Path

import numpy as np

from .._typing import PathLike
from ..detection.evaluation import Annotation
from ..images import find_images
from .errors import naming
from .lists import read_lines
from .xml import child, read_xml

_FLAGS = {"": False, "0": False, "false": False, "1": True, "true": True}


def is_voc(folder: PathLike) -> bool:
    return Path(folder, "Annotations").is_dir() and Path(folder, "JPEGImages").is_dir()


def read_annotation(path: PathLike) -> Annotation:
    """Objects only: the `part` boxes inside a person are not."""
    boxes, labels, difficult = [], [], []
    with naming(path):
        root = read_xml(path)
        if root.tag != "annotation":
            raise ValueError(f"expected <annotation>, got <{root.tag}>")
        for item in root.findall("object"):
            corners = child(item, "bndbox")
            box = []
            for tag in ("xmin", "ymin", "xmax", "ymax"):
                text = (child(corners, tag).text or "").strip()
                try:
                    box.append(float(text))
                except ValueError:
                    raise ValueError(f"<{tag}> is {text!r}; write it like 12 or 12.5") from None
            if not (np.isfinite(box).all() and box[0] <= box[2] and box[1] <= box[3]):
                raise ValueError(f"the box {box} is not xmin <= xmax, ymin <= ymax")
            flag = item.findtext("difficult", "").strip().lower().removesuffix(".0")
            if flag not in _FLAGS:
                raise ValueError(f"<difficult> is {flag!r}; write 0 or 1")
            boxes.append(box)
            labels.append((child(item, "name").text or "").strip())
            difficult.append(_FLAGS[flag])
    half_open = np.reshape(boxes, (-1, 4)) - [1, 1, 0, 0]
    return Annotation(half_open, np.array(labels, str), np.array(difficult, bool))


def read_split(folder: PathLike, split: str = "test") -> tuple[list[Path], list[Annotation]]:
    """The images that ImageSets/Main/`split`.txt lists, and their annotations."""
    if not is_voc(folder):
        raise ValueError(f"{folder}: not in VOC's layout, with Annotations and JPEGImages folders")
    listing = Path(folder, "ImageSets", "Main", f"{split}.txt")
    by_stem = {path.stem: path for path in find_images(Path(folder, "JPEGImages"))}
    images = []
    for line in read_lines(listing):
        # VOC's lists for single classes have a second column.
        stem = line if line in by_stem else line.split()[0]
        if stem not in by_stem:
            raise ValueError(f"{listing}: {line!r} is not the name of an image in JPEGImages")
        images.append(by_stem[stem])
    images = list(dict.fromkeys(images))
    return images, [read_annotation(Path(folder, "Annotations", f"{p.stem}.xml")) for p in images]
