from .._typing import Array

class Features:
    @staticmethod
    def built_in(name: str) -> Features: ...
    @staticmethod
    def outside(id: str, kind: object) -> Features: ...
    @property
    def padding(self) -> list[float]: ...
    @property
    def fits_bytes(self) -> bool: ...
    def flipped_channels(self, across: bool, down: bool) -> list[int]: ...

def hog(image: Array, cell_size: int, /) -> Array: ...
def pyramid_levels(
    image: Array,
    features: Features,
    cell_size: int,
    levels_per_octave: int,
    extra_octave: bool,
    zoom: float,
    min_rows: int,
    min_cols: int,
    max_levels: int,
) -> tuple[list[Array], list[float], list[float]]: ...
