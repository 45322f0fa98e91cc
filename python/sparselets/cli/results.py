"""Results as text, JSON Lines or CSV. A record holds the results of one image or frame."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from .._typing import Array
from ..text import printable

Record = dict[str, Any]

SUFFIXES = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".json": "coco",
    ".geojson": "geojson",
    ".txt": "text",
}
LABEL_COLUMNS = ("image", "label", "score")
BOX_COLUMNS = ("x1", "y1", "x2", "y2")
FRAME_COLUMNS = ("frame", "time")


def detections_record(columns: dict[str, Array]) -> Record:
    """From a column for each field of a detection. NaN becomes None."""
    lists = ([None if v != v else v for v in column.tolist()] for column in columns.values())
    items = zip(*lists, strict=True)
    return {"detections": [dict(zip(columns, item, strict=True)) for item in items]}


def rows(record: Record) -> list[Record]:
    """A flat row for each result, by column name."""
    shared = {name: value for name, value in record.items() if name != "detections"}
    if "detections" not in record:
        return [shared]
    return [
        shared | item | dict(zip(BOX_COLUMNS, item["box"], strict=True))
        for item in record["detections"]
    ]


class Format:
    """JSON Lines, and the base of the other formats."""

    header = footer = ""
    separator = ""
    """Between the texts of records, where they are not empty."""

    def text(self, record: Record) -> str:
        return json.dumps(record) + "\n"

    def settings(self) -> object:
        """All that the texts depend on besides the records."""
        return type(self).__name__, self.header

    def refusal(self, image: str) -> str | None:
        """Why this image's record cannot be written, if it cannot."""
        return None


class Text(Format):
    def text(self, record: Record) -> str:
        start = printable(record["image"])
        if "frame" in record:
            start += f"  frame {record['frame']}  {record['time']:.3f} s"
        lines = [self._result(row) for row in rows(record)] or ["nothing found"]
        return "".join(f"{start}  {line}\n" for line in lines)

    @staticmethod
    def _result(row: Record) -> str:
        cells = [printable(row["label"]), f"{row['score']:.3f}"]
        cells += [f"{edge:.1f}" for edge in row.get("box", ())]
        if row.get("probability") is not None:
            cells.append(f"probability {row['probability']:.3f}")
        if row.get("angle") is not None:
            cells.append(f"angle {row['angle']:.1f}")
        return "  ".join(cells)


class Csv(Format):
    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns
        self.header = csv_lines([columns])

    def text(self, record: Record) -> str:
        return csv_lines([row.get(name) for name in self.columns] for row in rows(record))


def csv_lines(table: Iterable[Sequence[Any]]) -> str:
    def guard(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell)
        return f"'{cell}" if is_formula else cell  # a spreadsheet would run it

    out = io.StringIO()
    csv.writer(out).writerows([guard(cell) for cell in row] for row in table)
    return out.getvalue()
