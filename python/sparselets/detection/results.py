"""What a detector finds in one image."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._typing import Array
from ..boxes import as_boxes, as_column


class Detections:
    """Boxes with their scores and class names. A detector's come best first."""

    boxes: Array
    """(n, 4): x1 y1 x2 y2, 0-based and half-open."""
    scores: Array
    labels: Array
    parts: list[Array]
    """For each detection, the (p, 4) boxes of its parts. They may reach outside the image."""
    proposals: Array
    """The sparselets' scores in a detector that rescores; in any other, the same as `scores`."""
    probabilities: Array | None
    """That each box is an object of its class; None, or NaN, where the class is not calibrated."""
    angles: Array | None
    """In degrees anticlockwise; None if the detector has no rotations."""
    profile: dict[str, float]
    """Seconds by stage (on one thread) and counts of the work done."""

    def __init__(
        self,
        boxes: Any,
        scores: Any,
        labels: Any,
        *,
        parts: list[Array] | None = None,
        proposals: Any = None,
        probabilities: Any = None,
        angles: Any = None,
        profile: dict[str, float] | None = None,
    ) -> None:
        self.boxes = as_boxes(boxes)
        self.scores = self._column("scores", scores)
        self.labels = self._column("labels", labels, str)
        if np.isnan(self.scores).any():
            raise ValueError("the scores hold NaN")
        self.parts = [np.empty((0, 4))] * len(self) if parts is None else parts
        self.proposals = self._column("proposals", scores if proposals is None else proposals)
        self.probabilities, self.angles = (
            None if values is None else self._column(name, values)
            for name, values in (("probabilities", probabilities), ("angles", angles))
        )
        self.profile = profile or {}

    def _column(self, name: str, values: Any, kind: type = float) -> Array:
        return as_column(np.asarray(values, kind), name, len(self.boxes))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Any) -> "Detections":
        """Some of the detections: `found[:5]`, `found[found.labels == "car"]`."""
        rows = np.atleast_1d(np.arange(len(self))[which])
        return Detections(
            self.boxes[rows],
            self.scores[rows],
            self.labels[rows],
            parts=[self.parts[i] for i in rows],
            proposals=self.proposals[rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
            angles=None if self.angles is None else self.angles[rows],
        )

    def to_dict(self) -> dict[str, list[Any]]:
        """Columns for a data frame or JSON, with `probability` and `angle` where there are any."""
        columns = {
            "label": self.labels,
            "score": self.scores,
            **dict(zip(("x1", "y1", "x2", "y2"), self.boxes.T, strict=True)),
            "probability": self.probabilities,
            "angle": self.angles,
        }
        return {name: values.tolist() for name, values in columns.items() if values is not None}

    def __repr__(self) -> str:
        best = [f"{a} {s:.2f}" for a, s in zip(self.labels[:5], self.scores[:5], strict=True)]
        more = ", ..." if len(self) > 5 else ""
        return f"Detections({len(self)}{': ' if best else ''}{', '.join(best)}{more})"


class Placements(NamedTuple):
    """A row for each placed filter, by detection."""

    detection: Array
    boxes: Array
    filter: Array
    """Numbered through all the detector's classes."""
    dy: Array
    """Its anchor minus its place, in cells."""
    dx: Array


@dataclass(frozen=True, eq=False)
class Derivations:
    """Detections with all that training needs to know of them, best first."""

    boxes: Array
    scores: Array
    proposals: Array
    probabilities: Array
    angles: Array
    classes: Array
    components: Array
    """Each one's rule among those of its class's start symbol."""
    roots: Placements
    parts: Placements
    features: list[Array]
    """If asked for, each one's flat features: under its roots, then under its parts."""
    profile: dict[str, float]

    def __len__(self) -> int:
        return len(self.scores)
