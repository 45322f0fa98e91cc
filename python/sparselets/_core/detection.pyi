from collections.abc import Sequence

from .._typing import Array, Arrays

PYRAMID_BYTES: int

class Detector:
    def __init__(self, arrays: Arrays, /) -> None: ...
    def detect(
        self,
        image: Array,
        thresholds: Sequence[float],
        regress: bool,
        min_size: float,
        max_size: float,
        pyramid_bytes: int,
        /,
    ) -> tuple[Array, Array, Array, Array, dict[str, float]]: ...
