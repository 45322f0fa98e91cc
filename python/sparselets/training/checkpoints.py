"""Finished classes, kept on disk so that a run that is killed goes on where it was."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .. import _core
from .._typing import Array, ImageLike, PathLike
from .._version import __version__
from ..detection.annotation import Annotation
from ..detection.detector import Detector
from ..detection.grammar import Grammar
from ..images import as_image, is_path
from ..storage import save_arrays

_HELD = "held_out."


class Trained(NamedTuple):
    """A class, and what models that did not learn from them found in held-out images."""

    grammar: Grammar
    images: Array
    """Of each detection."""
    boxes: Array
    scores: Array
    judged: Array
    """For each of the class's boxes, through all the images, whether it was held out."""


class Checkpoints:
    """A folder with an ordinary saved detector for each class, named after all that made it."""

    def __init__(
        self,
        folder: PathLike,
        images: Sequence[ImageLike],
        annotations: Sequence[Annotation],
        settings: object,
    ) -> None:
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self._digest = hashlib.sha256(repr((__version__, settings)).encode())
        for image, truth in zip(images, annotations, strict=True):
            if is_path(image):
                status = os.stat(image)
                self._digest.update(repr((status.st_size, status.st_mtime_ns)).encode())
            else:
                self._digest.update(as_image(image).tobytes())
            for column in (truth.boxes, truth.labels, truth.difficult, truth.crowd):
                self._digest.update(repr(column.tolist()).encode())

    def load(self, name: str) -> Trained | None:
        if not (path := self._path(name)).exists():
            return None
        arrays = _core.read_model(os.fsencode(path))
        (grammar,) = Detector.from_arrays(arrays).grammars
        return Trained(grammar, *(arrays[_HELD + field] for field in Trained._fields[1:]))

    def save(self, trained: Trained) -> None:
        held = {_HELD + field: np.asarray(getattr(trained, field)) for field in Trained._fields[1:]}
        save_arrays(
            self._path(trained.grammar.name),
            Detector.kind,
            Detector([trained.grammar]).to_arrays() | held,
        )

    def _path(self, name: str) -> Path:
        digest = self._digest.copy()
        digest.update(name.encode(errors="surrogateescape"))
        return self.folder / f"class-{digest.hexdigest()[:16]}.npz"


def remove_checkpoints(folder: Path) -> None:
    """Anything else in the folder stays."""
    for path in folder.glob("class-*.npz"):
        path.unlink()
    if not any(folder.iterdir()):
        folder.rmdir()
