from .._typing import Array

def hog(image: Array, cell_size: int, /) -> Array: ...
def pyramid_levels(
    image: Array,
    features: int,
    cell_size: int,
    levels_per_octave: int,
    extra_octave: bool,
    zoom: float,
    min_rows: int,
    min_cols: int,
    max_levels: int,
) -> tuple[list[Array], list[float]]: ...
def flipped_channels(features: int, across: bool, down: bool, /) -> list[int]: ...
def padding_cell(features: int, /) -> list[float]: ...
