"""Results in COCO's format, under the ids that an evaluation will expect."""

import itertools
import json
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, Self

from ..datasets.formats.documents import entries, field, read_json
from ..datasets.tree import common_start
from ..detection.annotation import base_class, class_key
from ..io.errors import naming
from .results import FRAME_COLUMNS, Format, Record, rows

# The categories of COCO (Lin et al.) in the order of their ids, from 1. A dash is an unused id.
_NAMES = """
    person bicycle car motorcycle airplane bus train truck boat trafficlight firehydrant - stopsign
    parkingmeter bench bird cat dog horse sheep cow elephant bear zebra giraffe - backpack umbrella
    - - handbag tie suitcase frisbee skis snowboard sportsball kite baseballbat baseballglove
    skateboard surfboard tennisracket bottle - wineglass cup fork knife spoon bowl banana apple
    sandwich orange broccoli carrot hotdog pizza donut cake chair couch pottedplant bed -
    diningtable - - toilet - tv laptop mouse remote keyboard cellphone microwave oven toaster sink
    refrigerator - book clock vase scissors teddybear hairdrier toothbrush
"""
_CATEGORIES = {name: number for number, name in enumerate(_NAMES.split(), 1) if name != "-"}
_SYNONYMS = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
    "inriaperson": "person",
}
_OPTIONAL = ("probability", "angle", *FRAME_COLUMNS)


class Coco(Format):
    header, separator, footer = "[\n", ",\n", "\n]\n"

    def __init__(
        self, images: Mapping[str, Any], categories: Mapping[str, int], listing: Path | None = None
    ) -> None:
        """Ids by path and by class. `listing` is the annotation file that they come from."""
        self.images, self.categories, self.listing = images, categories, listing

    @classmethod
    def standard(cls, paths: Sequence[str], classes: Sequence[str]) -> Self:
        """Images by their numbers, unless two share one, and classes by COCO's own ids."""
        numbers = {
            path: int(number[1])
            for path in paths
            if (number := re.fullmatch(r"(?:COCO_\w+_)?([0-9]+)", Path(path).stem))
        }
        distinct = len(set(numbers.values())) == len(numbers)
        known = _match_classes(classes, _CATEGORIES)
        last = max(_CATEGORIES.values()) if known else 0
        return cls(numbers if distinct else {}, _numbered(classes, known, last))

    @classmethod
    def annotated(cls, listing: Path, paths: Sequence[str], classes: Sequence[str]) -> Self:
        images, categories = _read_ids(listing)
        known = _match_classes(classes, categories)
        if not known and len(classes) == len(categories) == 1:  # often left unnamed
            known = dict(zip(classes, categories.values(), strict=True))
        if not known:
            raise ValueError(
                f"{listing} has none of the model's classes ({', '.join(classes)}); "
                f"it has {', '.join(categories)}"
            )
        if others := [name for name in classes if name not in known]:
            warnings.warn(f"{listing} lacks {', '.join(others)}; they get new ids", stacklevel=1)
        ids = _match_images(paths, images, listing)
        if not ids:
            raise ValueError(f"{listing} lists none of the given images")
        return cls(ids, _numbered(classes, known, max(categories.values())), listing)

    def settings(self) -> object:
        # Without a listing, an image's id depends on the others only in whether numbers are used.
        return self.images if self.listing else bool(self.images), self.categories

    def refusal(self, image: str) -> str | None:
        if self.listing and image not in self.images:
            return f"{image}: not among the images of {self.listing}"
        return None

    def text(self, record: Record) -> str:
        image = record["image"]
        number = (
            f"{image}#{record['frame']}" if "frame" in record else self.images.get(image, image)
        )
        return self.separator.join(json.dumps(self._result(row, number)) for row in rows(record))

    def _result(self, row: Record, image_id: Any) -> Record:
        x1, y1, x2, y2 = row["box"]
        return {
            "image_id": image_id,
            "category_id": self.categories[row["label"]],
            "bbox": [x1, y1, round(x2 - x1, 3), round(y2 - y1, 3)],
            "score": row["score"],
            "file_name": row["image"],
            "category_name": row["label"],
            **{name: row[name] for name in _OPTIONAL if name in row},
        }


def _read_ids(listing: Path) -> tuple[list[tuple[PurePosixPath, Any]], dict[str, int]]:
    """Each image's file and id, and the categories' ids by name."""
    with naming(f"{listing}: not a COCO annotation file"):
        document = read_json(listing)
        images = []
        for item in entries(document, "images"):
            name = str(item.get("file_name") or item.get("coco_url") or field(item, "file_name"))
            images.append((PurePosixPath(name.replace("\\", "/")), field(item, "id")))
        categories = entries(document, "categories")
        return images, {str(field(c, "name")): int(float(str(field(c, "id")))) for c in categories}


def _match_classes(classes: Sequence[str], categories: Mapping[str, int]) -> dict[str, int]:
    def plain(name: str) -> str:
        name = re.sub("[ -]", "", class_key(base_class(name)))
        return _SYNONYMS.get(name, name)

    loose = {plain(name): number for name, number in categories.items()}
    ids = {name: categories.get(name, loose.get(plain(name))) for name in classes}
    return {name: number for name, number in ids.items() if number is not None}


def _numbered(classes: Sequence[str], known: dict[str, int], last: int) -> dict[str, int]:
    """The known ids, and for the other classes those after `last`."""
    return known | dict(zip((c for c in classes if c not in known), itertools.count(last + 1)))


def _fit(path: PurePath, listed: PurePath) -> tuple[bool, int]:
    """Whether the path ends in all of the listed one, and how many last parts they share."""
    shared = common_start(path.parts[::-1], listed.parts[::-1])
    return shared == len(listed.parts), shared


def _match_images(
    paths: Sequence[str], images: Sequence[tuple[PurePosixPath, Any]], listing: Path
) -> dict[str, Any]:
    """The id of each path that is listed: by its name and, among namesakes, by its folders."""
    namesakes = defaultdict(list)
    for file, number in images:
        namesakes[file.name].append((file, number))
    owners: dict[Any, str] = {}
    for path in paths:
        if not (candidates := namesakes.get(os.path.basename(path))):
            continue
        fits = [_fit(Path(os.path.abspath(path)), file) for file, _ in candidates]
        if fits.count(max(fits)) > 1:
            raise ValueError(f"{listing} has several images that {path} could be")
        file, number = candidates[fits.index(max(fits))]
        if owners.setdefault(number, path) != path:
            raise ValueError(f"both {owners[number]} and {path} would be {file} of {listing}")
    return {path: number for number, path in owners.items()}
