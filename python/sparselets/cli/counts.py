"""The table of `--counts`: a row for every image or frame, and a column for each class."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from ..storage import is_stream, replacing, writing
from .journal import locked
from .results import FRAME_COLUMNS, Record, csv_lines


class Counts:
    def __init__(self, path: Path, rows: IO[bytes], classes: Sequence[str], video: bool) -> None:
        self._path, self._rows, self._classes = path, rows, classes
        self._places = FRAME_COLUMNS if video else ()

    def row(self, record: Record) -> str:
        found = Counter(item["label"] for item in record["detections"])
        counts = (found[name] for name in self._classes)
        return csv_lines([[record["image"], *counts, *map(record.get, self._places)]])

    def add(self, row: str) -> None:
        with writing(self._path):
            self._rows.write(row.encode(errors="backslashreplace"))

    def save(self) -> None:
        """Without a row, a previous table stays."""
        if not self._rows.tell():
            return
        taken = ("image", *self._places)
        names = (f"{name} (class)" if name in taken else name for name in self._classes)
        with replacing(self._path) as file:
            header = csv_lines([["image", *names, *self._places]])
            file.write(header.encode(errors="backslashreplace"))
            self._rows.seek(0)
            shutil.copyfileobj(self._rows, file)


@contextmanager
def open_counts(path: Path, classes: Sequence[str], video: bool) -> Iterator[Counts]:
    """The rows wait in a temporary file, so that a killed run leaves the previous table."""
    with nullcontext() if is_stream(path) else locked(path), tempfile.TemporaryFile() as rows:
        yield Counts(path, rows, classes, video)
