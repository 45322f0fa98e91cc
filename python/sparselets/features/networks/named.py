"""The values of `features=`."""

import os
from pathlib import Path

from ..._typing import PathLike
from .backbone import Backbone
from .dinov2 import dinov2
from .mobilenet import mobilenet

HOG = "hog"
NETWORKS = {"mobilenet": mobilenet, "dinov2": dinov2}


def load_backbone(features: PathLike) -> Backbone:
    """From a network's name, or the path of an ONNX file."""
    if isinstance(features, str) and features in NETWORKS:
        return NETWORKS[features]()
    if not isinstance(features, str | os.PathLike) or not Path(features).is_file():
        names = ", ".join(map(repr, [HOG, *NETWORKS]))
        raise ValueError(f"features is one of {names} or an ONNX file's path, got {features!r}")
    from .onnx_file import read_backbone

    return read_backbone(Path(features))
