"""The values of `features=`."""

import os
import warnings
from pathlib import Path

from ..._typing import PathLike
from .backbone import Backbone
from .dinov2 import dinov2
from .mobilenet import mobilenet
from .weights import WeightsUnavailableError

HOG = "hog"
NETWORKS = {"mobilenet": mobilenet, "dinov2": dinov2}


def backbone_for(features: PathLike | None) -> Backbone | None:
    """The named network, or None for HOG. The default, None, is mobilenet if it can be had."""
    if features is None:
        try:
            return mobilenet()
        except WeightsUnavailableError:
            warnings.warn("mobilenet could not be downloaded, so training uses HOG", stacklevel=3)
            return None
    if isinstance(features, str) and features in (HOG, *NETWORKS):
        return None if features == HOG else NETWORKS[features]()
    if not isinstance(features, str | os.PathLike) or not Path(features).is_file():
        names = ", ".join(map(repr, [HOG, *NETWORKS]))
        raise ValueError(f"features is one of {names} or an ONNX file's path, got {features!r}")
    from .onnx_file import read_backbone

    return read_backbone(Path(features))
