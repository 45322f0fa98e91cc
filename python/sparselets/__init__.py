"""Run thousands of linear part detectors over images, fast, on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._version import __version__ as __version__
from .banks import Bank, FilterBank, SparseletBank
from .datasets.read import read_dataset
from .datasets.write import write_dataset
from .detection.annotation import Annotation
from .detection.detector import Detections, Detector
from .evaluation.evaluate import Evaluation, evaluate
from .features import Pyramid, hog, hog_pyramid
from .images import read_image
from .io.models import load
from .matching.matcher import Matcher
from .matching.results import Matches
from .runtime import get_num_threads, set_num_threads, show_config

if TYPE_CHECKING:
    from . import plot
    from .compression.comparison import compare
    from .compression.compress import compress
    from .compression.sizing import CompressionWarning
    from .drawing import draw
    from .scenes.classifier import SceneClassifier
    from .training.trainer import train

__all__ = [
    "Annotation",
    "Bank",
    "CompressionWarning",
    "Detections",
    "Detector",
    "Evaluation",
    "FilterBank",
    "Matcher",
    "Matches",
    "Pyramid",
    "SceneClassifier",
    "SparseletBank",
    "compare",
    "compress",
    "draw",
    "evaluate",
    "get_num_threads",
    "hog",
    "hog_pyramid",
    "load",
    "plot",
    "read_dataset",
    "read_image",
    "set_num_threads",
    "show_config",
    "train",
    "write_dataset",
]

# These bring in SciPy's solvers, scikit-learn or fonts, which detection does not need.
_LAZY = {
    "compare": "compression.comparison",
    "compress": "compression.compress",
    "CompressionWarning": "compression.sizing",
    "draw": "drawing",
    "SceneClassifier": "scenes.classifier",
    "train": "training.trainer",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module(".plot", __name__)
    if name in _LAZY:
        return getattr(import_module(f".{_LAZY[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
