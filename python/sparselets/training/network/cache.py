"""Examples for the head, kept in a temporary file so that their number does not add to memory."""

import os
import pickle
import tempfile
import threading
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from ..._typing import Array

NO_FOLD = -1


class Example(NamedTuple):
    """The cells of some maps, laid end to end, and what the head should say in them."""

    features: Array
    shapes: list[tuple[int, int]]
    classes: Array
    """As in `Targets`."""
    distances: Array
    folds: Array
    """For each cell."""

    @classmethod
    def joined(cls, examples: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([own.features for own in examples]),
            list(chain.from_iterable(own.shapes for own in examples)),
            np.concatenate([own.classes for own in examples]),
            np.concatenate([own.distances for own in examples]),
            np.concatenate([own.folds for own in examples]),
        )


class Entry(NamedTuple):
    offset: int
    fold: int
    """The one that holds all of its cells, or NO_FOLD."""
    mirrored: frozenset[int]
    """The classes that it shows in mirror image."""


class Cache:
    """Close it to delete the file. Several threads may read at once."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        self.entries: list[Entry] = []

    def add(self, example: Example, mirrored: bool) -> None:
        fold = int(example.folds[0]) if (example.folds == example.folds[0]).all() else NO_FOLD
        classes = frozenset(example.classes[example.classes >= 0].tolist() if mirrored else ())
        try:
            self.entries.append(Entry(self._file.seek(0, os.SEEK_END), fold, classes))
            pickle.dump(example, self._file, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            raise OSError(
                f"training cannot keep its features in {tempfile.gettempdir()} "
                f"({error.strerror}); set TMPDIR to a folder with more room"
            ) from error

    def read(self, entry: Entry) -> Example:
        with self._lock:
            self._file.seek(entry.offset)
            return pickle.load(self._file)

    def close(self) -> None:
        self._file.close()
