"""Aliases for annotations."""

import os
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
PathLike = str | os.PathLike[str]

# A path, a PIL image or anything with __array__.
ImageLike = Any
