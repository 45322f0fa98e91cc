"""What a matcher finds in one image."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .._typing import Array


@dataclass(frozen=True, eq=False, repr=False)
class Matches:
    """Copies of templates, best first. Pixel (0, 0) covers the coordinates from 0 to 1."""

    centres: Array
    """(n, 2): x and y of the centre of the template's rectangle."""
    angles: Array
    """In degrees anticlockwise."""
    scales: Array
    scores: Array
    """The correlation coefficient of the template with the image, under the mask."""
    corners: Array
    """(n, 4, 2): x and y of the template's top left, top right, bottom right and bottom left."""
    indices: Array
    """Which of the matcher's templates each is a copy of."""
    labels: Array
    """The names of those templates."""

    @property
    def boxes(self) -> Array:
        """(n, 4): x1 y1 x2 y2 of the upright box around the corners."""
        return np.hstack([self.corners.min(axis=1), self.corners.max(axis=1)])

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Any) -> "Matches":
        """Some of the matches: `matches[:5]`, `matches[matches.labels == "nut"]`."""
        rows = np.atleast_1d(np.arange(len(self))[which])
        return Matches(**{field.name: getattr(self, field.name)[rows] for field in fields(self)})

    def to_dict(self) -> dict[str, list[Any]]:
        """Columns for a data frame or JSON."""
        columns = {
            "label": self.labels,
            "score": self.scores,
            "x": self.centres[:, 0],
            "y": self.centres[:, 1],
            "angle": self.angles,
            "scale": self.scales,
        }
        return {name: values.tolist() for name, values in columns.items()}

    def __repr__(self) -> str:
        best = [
            f"{score:.2f} at ({x:.1f}, {y:.1f})"
            for score, (x, y) in zip(self.scores[:3], self.centres[:3], strict=True)
        ]
        more = ", ..." if len(self) > 3 else ""
        return f"Matches({len(self)}{': ' if best else ''}{', '.join(best)}{more})"
