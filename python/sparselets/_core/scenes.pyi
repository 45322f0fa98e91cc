from collections.abc import Sequence

from .._typing import Array
from .banks import Bank

def scene_features(
    image: Array, scales: Sequence[float], views: int, channels: int, /
) -> list[Array]: ...
def describe_scene(
    bank: Bank, image: Array, scales: Sequence[float], views: int, grid: int, /
) -> Array: ...
