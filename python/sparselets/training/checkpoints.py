"""Finished work, kept on disk so that a run that is killed goes on where it was."""

import hashlib
import os
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .. import _core
from .._typing import PathLike
from .._version import __version__
from ..detection.detector import Detector
from ..storage import save_arrays, under_prefix, with_prefix
from .data import TrainingData


class Trained(NamedTuple):
    """One or more finished classes."""

    detector: Detector
    without: list[Detector]
    """For each of the first folds, the same detector as it is without learning from that fold."""


class Checkpoints:
    """A folder of ordinary saved detectors, each named after all that made it.

    `settings` names the trainer and holds all of its options. With no folder, nothing is kept.
    """

    def __init__(self, folder: PathLike | None, data: TrainingData, settings: object) -> None:
        self._folder = Path(folder) if folder else None
        self._origin = (__version__, data.digest, settings)
        if self._folder:
            self._folder.mkdir(exist_ok=True)

    def load(self, name: str) -> Trained | None:
        """None if that work is not there, or if its file is damaged."""
        if not (path := self._path(name)):
            return None
        try:
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():
                    return None
            arrays = _core.read_model(os.fsencode(path))
            if arrays["origin"].tobytes() != self._digest(name):
                return None
            folds = (under_prefix(f"without.{i}.", arrays) for i in range(int(arrays["folds"])))
            return Trained(Detector.from_arrays(arrays), list(map(Detector.from_arrays, folds)))
        except MemoryError:
            raise
        except Exception:  # the readers of damaged archives raise many kinds
            return None

    def save(self, name: str, trained: Trained) -> None:
        if not (path := self._path(name)):
            return
        arrays = trained.detector.to_arrays() | {
            "origin": np.frombuffer(self._digest(name), np.int32),
            "folds": np.array(len(trained.without), np.int32),
        }
        for i, detector in enumerate(trained.without):
            arrays |= with_prefix(f"without.{i}.", detector.to_arrays())
        save_arrays(path, Detector.kind, arrays)

    def _digest(self, name: str) -> bytes:
        return hashlib.sha256(ascii((self._origin, name)).encode()).digest()

    def _path(self, name: str) -> Path | None:
        return self._folder and self._folder / f"class-{self._digest(name).hex()[:16]}.npz"


def remove_checkpoints(folder: Path) -> None:
    """Anything else in the folder stays."""
    for path in folder.glob("class-*.npz"):
        path.unlink()
    if not any(folder.iterdir()):
        folder.rmdir()
