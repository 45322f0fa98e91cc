from collections.abc import Sequence
from typing import Any

from .._typing import Array, Arrays
from .banks import Bank
from .features import Features

DENSITIES: tuple[float, ...]
PYRAMID_BYTES: int

def balanced_threshold(recall_threshold: float, /) -> float: ...
def migrate(arrays: Arrays, /) -> Arrays: ...
def voted(
    boxes: Array,
    scores: Array,
    suppression: tuple[float, float, float, bool],
    voting: tuple[float, float],
    threshold: float,
) -> tuple[Array, Array]: ...
def unrivalled(
    boxes: Array,
    classes: Sequence[int],
    confidences: Array,
    sure: Sequence[bool],
    rivals: Sequence[Sequence[int]],
    overlaps: Sequence[float],
) -> list[bool]: ...

class DetectOptions:
    """Its attributes are the fields of the C++ struct. A box is four numbers."""

class DetectorBank:
    def __init__(
        self,
        role: int,
        features: Features,
        bank: Bank,
        original: Bank | None,
        atoms: Arrays | None,
        errors: Sequence[float],
    ) -> None: ...

class Plan:
    def __init__(self, tables: Arrays, banks: Sequence[DetectorBank]) -> None: ...
    def proposers(self) -> Array: ...
    def search(self, image: Array, options: DetectOptions) -> dict[str, Any]: ...
    def survey(self, image: Array, options: DetectOptions, spacing: int) -> dict[str, Array]: ...
    def cost(self, thresholds: Sequence[float]) -> float: ...
