"""Pictures. Each function returns a matplotlib Figure, which needs no display: call `savefig`."""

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
