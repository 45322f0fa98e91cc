"""The matcher. The search itself is in the core, so that C++ programs have it too."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .. import _core
from .._typing import Array, Arrays, ImageLike
from ..images import as_image
from ..storage import Model, decode_text, encode_text
from .results import Matches
from .templates import read_templates

THRESHOLD = 0.8
OVERLAP = 0.5


class Matcher(Model):
    """Finds every copy of one or several templates, at any angle and scale.

    `template` is a picture, a list of pictures, or a dictionary of them by name. `mask` says which
    pixels count: a picture or array of the template's size, or a list or dictionary of those.
    Transparent pixels never count. `angles`, in degrees anticlockwise, and `scales` are each the
    lowest and the highest to look for.
    """

    kind = "matcher"

    def __init__(
        self,
        template: Any,
        mask: Any = None,
        angles: tuple[float, float] = (0, 0),
        scales: tuple[float, float] = (1, 1),
    ) -> None:
        templates = read_templates(template, mask)
        arrays = {
            "names": encode_text(template.name for template in templates),
            "angles": _ends("angles", angles, "(0, 360)"),
            "scales": _ends("scales", scales, "(0.8, 1.25)"),
        }
        for i, (_, pixels, kept) in enumerate(templates):
            arrays |= {f"template{i}.pixels": pixels, f"template{i}.mask": kept}
        self._take(arrays)

    def _take(self, arrays: Arrays) -> None:
        self._core = _core.Matcher(arrays)
        self._names = decode_text(arrays["names"])
        self._arrays = {k: v for k, v in arrays.items() if k not in ("kind", "format_version")}

    @property
    def names(self) -> list[str]:
        """Of the templates: their keys, their files' names, or else their places in the list."""
        return list(self._names)

    @property
    def angles(self) -> tuple[float, float]:
        low, high = self._arrays["angles"].tolist()
        return low, high

    @property
    def scales(self) -> tuple[float, float]:
        low, high = self._arrays["scales"].tolist()
        return low, high

    def find(
        self, image: ImageLike, threshold: float = THRESHOLD, *, overlap: float = OVERLAP
    ) -> Matches:
        """Every copy that scores at least `threshold`, best first.

        A match is dropped if a better one covers more than the share `overlap` of it.
        """
        found = self._core.find(_pixels(image), threshold, overlap)
        return Matches(**found, labels=np.array(self._names)[found["indices"]])

    def to_arrays(self) -> Arrays:
        return dict(self._arrays)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        matcher = cls.__new__(cls)
        matcher._take(arrays)
        return matcher

    def __reduce__(self) -> tuple[Callable[[Arrays], Self], tuple[Arrays]]:
        return self.from_arrays, (self._arrays,)

    def __repr__(self) -> str:
        angles, scales = (f"({low:g}, {high:g})" for low, high in (self.angles, self.scales))
        return f"Matcher({self._names}, angles={angles}, scales={scales})"


def _pixels(image: ImageLike) -> Array:
    """The core reads grey bytes as they are, which is quicker than making RGB of them."""
    if isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.ndim == 2:
        return np.ascontiguousarray(image)[..., None]
    return as_image(image)


def _ends(name: str, given: Any, example: str) -> Array:
    try:
        return np.asarray_chkfinite(given, np.float64).reshape(2).copy()
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} are two numbers, the lowest and the highest, such as {example}; got {given!r}"
        ) from None
