"""The formats of labels. A reader only parses: it looks for no image and knows no split."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...io.errors import naming
from ...io.xml import root_tag
from ..records import Record
from . import coco, cvat, dota, imglab, labelme, table, voc, yolo
from .documents import first_lines, mentions


@dataclass(frozen=True, eq=False)
class Format:
    name: str
    suffix: str
    parse: Callable[[Path], list[Record]]

    def read(self, file: Path) -> list[Record]:
        with naming(file):
            return self.parse(file)


VOC = Format("VOC XML", ".xml", voc.parse)
LABELME = Format("LabelMe JSON", ".json", labelme.parse)
DOTA = Format("DOTA text", ".txt", dota.parse)
YOLO = Format("YOLO text", ".txt", yolo.parse)
COCO = Format("COCO JSON", ".json", coco.parse)
IMGLAB = Format("imglab XML", ".xml", imglab.parse)
CVAT = Format("CVAT XML", ".xml", cvat.parse)
CSV = Format("CSV", ".csv", table.parse)

# Where a data set holds several, the earlier is likelier to be the original.
SIDECARS = (VOC, LABELME, DOTA, YOLO)
"""These have a file for each image, which is named after it."""
MANIFESTS = (COCO, IMGLAB, CVAT, CSV)
"""These have one file that names many images."""
SUFFIXES = (".xml", ".json", ".txt", ".csv", ".tsv")

_BY_ROOT_TAG = {"annotation": VOC, "dataset": IMGLAB, "annotations": CVAT}


def identify(file: Path) -> Format | None:
    """The format of a file, from a glance at it. None if it holds no labels, or is damaged."""
    suffix = file.suffix.lower()
    if suffix == ".xml":
        return _BY_ROOT_TAG.get(root_tag(file) or "")
    if suffix == ".json":
        if mentions(file, b'"images"', b'"annotations"'):
            return COCO
        return LABELME if mentions(file, b'"shapes"', b'"imagePath"') else None
    if suffix == ".txt":
        line = next(iter(first_lines(file)), "")
        return DOTA if dota.recognises(line) else YOLO if yolo.recognises(line) else None
    return CSV if suffix in SUFFIXES and table.recognises(first_lines(file)) else None
