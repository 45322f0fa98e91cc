"""Pictures and labels as scikit-learn's users pass them."""

from collections.abc import Mapping, Set
from numbers import Real
from typing import Any

import numpy as np

from .._typing import Array, ImageLike
from ..images import list_images

MIN_IMAGES_PER_CLASS = 2


def list_pictures(X: Any) -> list[ImageLike]:
    """As `list_images`, but a two-dimensional array is a table with a picture to a row."""
    if getattr(X, "ndim", 0) != 2:
        return list_images(X)
    if X.shape[1] != 1 or np.asarray(X).dtype.kind not in "UO":
        raise ValueError(
            f"expected pictures, got a table of shape {tuple(X.shape)}: pass paths or arrays of "
            "pixels, not rows of numbers, and put a single grey picture in a list"
        )
    return list_images(np.asarray(X).ravel())


def check_labels(y: Any, count: int) -> Array:
    """One name or number for each of `count` pictures, from a list or a table of one column."""
    if y is None or isinstance(y, Mapping | Set):
        raise ValueError(f"{count} images need a list of {count} labels, got {type(y).__name__}")
    # As objects, or NumPy would make the name "nan" of a missing label among names.
    items = np.asarray(y if hasattr(y, "__array__") else list(y), object)
    if items.shape not in ((count,), (count, 1)):
        raise ValueError(f"{count} images need {count} labels, got an array of shape {items.shape}")
    values = [item.item() if getattr(item, "ndim", None) == 0 else item for item in items.flat]
    for number, label in enumerate(values):
        if not isinstance(label, str | Real) or label != label or label == "":
            raise ValueError(
                f"labels must be names or numbers, with none missing; label {number} is {label!r}"
            )
    return np.array(values)


def encode_labels(y: Any, count: int) -> tuple[Array, Array]:
    """The classes to train, and each picture's index into them."""
    labels = check_labels(y, count)
    classes, indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        raise ValueError(f"there is only one class, {classes[0].item()!r}; at least two are needed")
    if counts.min() < MIN_IMAGES_PER_CLASS:
        raise ValueError(
            f"too few images: class {classes[counts.argmin()].item()!r} has {counts.min()}, "
            f"and each needs at least {MIN_IMAGES_PER_CLASS}"
        )
    return classes, indices


def index_labels(y: Any, count: int, classes: Array) -> Array:
    """Each picture's index into a fitted classifier's classes."""
    places = {label: index for index, label in enumerate(classes.tolist())}
    labels = check_labels(y, count).tolist()
    if unknown := set(labels) - set(places):
        raise ValueError(f"the classifier has no class {min(unknown)!r}; it has {list(places)}")
    return np.array([places[label] for label in labels])
