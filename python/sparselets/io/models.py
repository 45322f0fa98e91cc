"""The one entry point for models."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from .. import _core
from .._typing import Arrays, PathLike
from ..banks import Bank
from ..detection.detector import Detector
from ..detection.grammar import Grammar
from ..detection.merge import merge
from ..matching.matcher import Matcher
from ..storage import Model, decode_text
from . import published
from .dlib import is_dlib, read_dlib
from .errors import NotADetectorError, naming, unread_format
from .matlab import read_matlab
from .opencv import read_opencv

_FOREIGN = {".mat": read_matlab, ".xml": read_opencv}
# Its text starts with the numbers of components and parts, a bias and a root's size.
_FFLD = re.compile(rb"\d+\s+\d+ +\S+\s+\d+ +\d+ +(32|48)\s")


def load(source: PathLike | Iterable[PathLike]) -> Any:
    """Load a bank, a detector, a matcher or a scene classifier.

    `source` is a saved model, a voc-release4 or 5 `.mat` file, OpenCV's DPM `.xml`, a dlib
    detector, a folder of those three kinds, the name of published models such as "voc2007", or a
    list of any of these. Several detectors become one.
    """
    sources = [source] if isinstance(source, str | os.PathLike) else list(source)
    models = [model for item in sources for model in _load_source(item)]
    if len(models) == 1:
        return models[0]
    detectors = [model for model in models if isinstance(model, Detector)]
    if not models or len(detectors) < len(models):
        raise ValueError(f"expected one model or several detectors, got {sources}")
    return merge(detectors)


def from_arrays(arrays: Arrays) -> Model:
    """The model of a saved file's arrays."""
    try:
        kind = decode_text(arrays["kind"])
        for model in (Bank, Detector, Matcher):
            if kind == [model.kind]:
                return model.from_arrays(arrays)
        from ..scenes.classifier import SceneClassifier

        if kind == [SceneClassifier.kind]:
            return SceneClassifier.from_arrays(arrays)
    except KeyError as error:
        raise ValueError(f"the model has no array {error}") from None
    raise ValueError(f"unknown kind of model: {kind}")


def _load_source(source: PathLike) -> list[Model]:
    path = Path(source)
    if path.is_file():
        return [_load_file(path)]
    # A data set called VOC2007 must not hide the models called voc2007.
    if path.is_dir() and (models := _load_folder(path)):
        return models
    if isinstance(source, str) and source in published.NAMES:
        return [published.load(source)]
    if path.is_dir():
        raise ValueError(f"{path}: no .mat, .xml or dlib detectors in this folder")
    raise FileNotFoundError(
        f"{path}: no such file or folder; the published models are {', '.join(published.NAMES)}"
    )


def _load_folder(folder: Path) -> list[Model]:
    models = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or not path.is_file() or not _foreign_reader(path):
            continue
        try:
            models.append(_load_file(path))
        except NotADetectorError:
            if path.stem.endswith("_final"):
                raise
    return models


def _load_file(path: Path) -> Model:
    if read := _foreign_reader(path):
        with naming(path):
            return Detector([read(path)])
    arrays = _core.read_model(os.fsencode(path))
    with naming(path):
        return from_arrays(arrays)


def _foreign_reader(path: Path) -> Callable[[Path], Grammar] | None:
    with open(path, "rb") as file, naming(path):
        head = file.read(100)
        if _FFLD.match(head):
            raise unread_format("a model of FFLD")
    return read_dlib if is_dlib(head) else _FOREIGN.get(path.suffix.lower())
