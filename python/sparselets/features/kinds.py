"""Kinds of features: the built-in ones, and the interface for any other."""

import hashlib
import math
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np

from .. import _core
from .._typing import Array, Arrays
from ..storage import decode_text, encode_text, under_prefix, with_prefix

_REGISTERED: dict[str, type["FeatureKind"]] = {}
_MODULES = {"onnx": ".networks"}  # that define a kind, and are imported when a model needs it


class Features(IntEnum):
    """The built-in kinds."""

    HOG = 0
    """voc-release4's."""
    COLOUR_HOG = 1
    """The same, with a cell's colour in place of the four texture channels."""
    DLIB_HOG = 2
    """dlib's, on its own pyramid."""

    @property
    def channels(self) -> int:
        return len(self.native.padding)

    @property
    def native(self) -> _core.Features:
        return _core.Features.built_in(self.name)

    def to_arrays(self) -> Arrays:
        return {}


class FeatureKind:
    """The base of features that are computed outside the core, such as a network's.

    A subclass sets `name`, `channels` and `stride`, and implements `map`. If it has weights or
    settings, it also implements `to_arrays` and `from_arrays`. Two kinds with the same name and
    arrays count as one, so the arrays must decide all the rest, and must not change. Lengths are in
    pixels of the picture that `map` is given.
    """

    name: ClassVar[str]
    """Saved models find the class by it. Defining a subclass with a name registers it."""
    channels: int
    stride: int
    origin: float = 0.0
    """Cell (y, x) starts at the row `origin + y * stride` and the column `origin + x * stride`."""
    low: float = -math.inf
    """No feature lies outside `low` to `high`."""
    high: float = math.inf
    padding: Sequence[float] | None = None
    """The cell that lies beyond a map's edges; None for zeros."""
    mirror: Sequence[int] | None = None
    """If a mirror image only reorders the channels: for each, the one that it is read from."""
    window: int = 1024
    """A picture with a longer side is given in overlapping windows."""
    context: int = 0
    """The cells within this distance of a window's cut edges are not used."""
    alignment: int = 1
    """Windows start at multiples of this, and of the stride."""
    octaves: int = 1
    """How many maps `maps` gives."""

    def map(self, pixels: Array) -> Array:
        """From (rows, cols, 3) RGB bytes, a float32 map of features.

        Its shape is (ceil(rows / stride), ceil(cols / stride), channels). This may be called from
        several threads at once.
        """
        raise NotImplementedError

    def maps(self, pixels: Array) -> Sequence[Array]:
        """`map`, and then one for each further octave, with half the rows and columns, rounded up.

        A pyramid of one level an octave ends with the maps of its first level that fits a window.
        """
        return [self.map(pixels)]

    def to_arrays(self) -> Arrays:
        """What a model saves of it: arrays of numbers or of byte strings."""
        return {}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls()

    def __init_subclass__(cls) -> None:
        if name := vars(cls).get("name"):
            if name in Features.__members__:
                raise ValueError(f"the features {name!r} are built in; choose another name")
            _REGISTERED[name] = cls

    @property
    def native(self) -> _core.Features:
        # It holds this object, so caching it here would keep both alive for ever.
        return _core.Features.outside(self._identity, self)

    @cached_property
    def _identity(self) -> str:
        digest = hashlib.sha256()
        for name, array in sorted(_plain_arrays(self).items()):
            digest.update(repr((name, array.dtype.str, array.shape)).encode())
            digest.update(array.data)
        return f"{self.name} {digest.hexdigest()}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FeatureKind) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels} channels)"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_arrays, (self.to_arrays(),)


AnyFeatures = Features | FeatureKind


def as_features(value: AnyFeatures | int) -> AnyFeatures:
    return value if isinstance(value, FeatureKind) else Features(value)


def load_kind(name: str, arrays: Arrays) -> AnyFeatures:
    """The kind of this name, from the arrays that it saved."""
    if name in Features.__members__:
        return Features[name]
    if name not in _REGISTERED and name in _MODULES:
        import_module(_MODULES[name], __package__)
    if name not in _REGISTERED:
        raise ValueError(
            f"the model needs the features {name!r}; before loading it, import the module that "
            "defines the subclass of sparselets.features.FeatureKind with that name"
        )
    return _REGISTERED[name].from_arrays(arrays)


def kinds_to_arrays(kinds: Sequence[AnyFeatures]) -> Arrays:
    """As a saved model lists them."""
    arrays = {"features.name": encode_text(kind.name for kind in kinds)}
    for i, kind in enumerate(kinds):
        arrays |= with_prefix(f"features{i}.", _plain_arrays(kind))
    return arrays


def kinds_from_arrays(arrays: Arrays) -> list[AnyFeatures]:
    names = decode_text(arrays["features.name"])
    return [load_kind(name, under_prefix(f"features{i}.", arrays)) for i, name in enumerate(names)]


def _plain_arrays(kind: AnyFeatures) -> Arrays:
    """Refuses any that could be saved but not read back."""
    arrays = {name: np.asarray(array, order="C") for name, array in kind.to_arrays().items()}
    for name, array in arrays.items():
        plain = array.dtype.kind in "biufS" and array.dtype.isnative
        if not (plain and name.isascii() and name.isprintable()):
            raise ValueError(
                f"the features {kind.name!r} cannot save {name!r}: it must have an ASCII name and "
                f"hold numbers or byte strings, got {array.dtype}"
            )
    return arrays
