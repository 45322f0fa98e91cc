"""Pictures. Each function returns a matplotlib Figure, which needs no display: call `savefig`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .evaluation import mistakes, precision_recall
    from .figures import (
        activations,
        confusion,
        detections,
        filters,
        response,
        scene_parts,
        tradeoff,
        training,
    )

__all__ = [
    "activations",
    "confusion",
    "detections",
    "filters",
    "mistakes",
    "precision_recall",
    "response",
    "scene_parts",
    "tradeoff",
    "training",
]


def __getattr__(name: str) -> Any:
    # matplotlib is slow to import, and `drawing` does not need it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = ".evaluation" if name in ("mistakes", "precision_recall") else ".figures"
    return getattr(import_module(module, __name__), name)


def __dir__() -> list[str]:
    return __all__
