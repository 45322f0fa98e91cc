"""Results as text, JSON Lines, CSV or COCO. A record holds one image's results."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..detection.detector import Detections
from ..text import printable

Record = dict[str, Any]

SUFFIXES = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".json": "coco", ".txt": "text"}
DETECTION_COLUMNS = ("image", "label", "score", "x1", "y1", "x2", "y2")
LABEL_COLUMNS = ("image", "label", "score")


def detection_record(path: Path, found: Detections) -> Record:
    rows = zip(
        found.labels.tolist(),
        found.scores.round(6).tolist(),
        found.boxes.round(3).tolist(),
        strict=True,
    )
    return {
        "image": str(path),
        "detections": [{"label": a, "score": s, "box": b} for a, s, b in rows],
    }


def label_record(path: Path, label: Any, score: float) -> Record:
    return {"image": str(path), "label": label, "score": round(score, 6)}


class Format:
    """JSON Lines, and the base of the other formats."""

    header = footer = ""
    separator = ""
    """Between the texts of records, where they are not empty."""

    def text(self, record: Record) -> str:
        return json.dumps(record) + "\n"


class Text(Format):
    def text(self, record: Record) -> str:
        lines = [
            [printable(image), printable(label), f"{score:.3f}", *(f"{edge:.1f}" for edge in box)]
            for image, label, score, *box in _rows(record)
        ]
        return (
            "".join("  ".join(line) + "\n" for line in lines)
            or f"{printable(record['image'])}  nothing found\n"
        )


class Csv(Format):
    def __init__(self, columns: Sequence[str]) -> None:
        self.header = self._lines([columns])

    def text(self, record: Record) -> str:
        return self._lines(_rows(record))

    @staticmethod
    def _lines(rows: Iterable[Sequence[Any]]) -> str:
        def guard(cell: Any) -> Any:
            # A spreadsheet would run it as a formula.
            return (
                f"'{cell}"
                if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell)
                else cell
            )

        out = io.StringIO()
        csv.writer(out).writerows([guard(cell) for cell in row] for row in rows)
        return out.getvalue()


class Coco(Format):
    """Categories count from 1 in the detector's order. A numbered file's number is its id."""

    header, separator, footer = "[\n", ",\n", "\n]\n"

    def __init__(self, classes: Sequence[str]) -> None:
        self.categories = {name: number for number, name in enumerate(classes, 1)}

    def text(self, record: Record) -> str:
        number = re.fullmatch(r"(?:COCO_\w+_)?([0-9]+)", Path(record["image"]).stem)
        return self.separator.join(
            json.dumps(
                {
                    "image_id": int(number[1]) if number else image,
                    "category_id": self.categories[label],
                    "bbox": [x1, y1, round(x2 - x1, 3), round(y2 - y1, 3)],
                    "score": score,
                    "file_name": image,
                    "category_name": label,
                }
            )
            for image, label, score, x1, y1, x2, y2 in _rows(record)
        )


def _rows(record: Record) -> list[list[Any]]:
    items = record.get("detections", [record])
    return [[record["image"], item["label"], item["score"], *item.get("box", ())] for item in items]
