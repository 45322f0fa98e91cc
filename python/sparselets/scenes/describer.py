"""What a classifier needs of its features, be they part detectors or a network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from .. import _core
from .._typing import Array, Arrays, ImageLike
from ..boxes import overlaps
from ..images import map_images
from ..progress import track
from .svm import LinearHead


class Evidence(NamedTuple):
    """Places in a picture, and what each adds to a class's score."""

    boxes: Array
    contributions: Array

    def strongest(self, count: int, max_overlap: float) -> "Evidence":
        """Those most in favour. Where several agree on one spot, the strongest stands for them."""
        order = np.argsort(-self.contributions)[: (self.contributions > 0).sum()]
        chosen = list[int]()
        while order.size and len(chosen) < count:
            chosen.append(order[0])
            order = order[overlaps(self.boxes[order[:1]], self.boxes[order])[0] < max_overlap]
        return Evidence(self.boxes[chosen], self.contributions[chosen])


class Describer(ABC):
    """Turns a picture of any size into a descriptor, a vector of fixed length."""

    @property
    @abstractmethod
    def features(self) -> str:
        """Their name: "hog", or the network's."""

    @abstractmethod
    def describe_all(self, images: Sequence[ImageLike]) -> Array:
        """A descriptor to a row."""

    @abstractmethod
    def evidence(self, pixels: Array, head: LinearHead, label: int, count: int) -> Evidence:
        """Up to `count` places that speak for the class with the index `label`, best first."""

    @abstractmethod
    def native_classifier(self, arrays: Arrays) -> _core.SceneClassifier:
        """The core's classifier, from the arrays of its classes, SVM and calibration."""

    @abstractmethod
    def to_arrays(self) -> Arrays: ...

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays) -> Self: ...


def describe_each(
    describe: Callable[[ImageLike], Array], images: Sequence[ImageLike], length: int
) -> Array:
    """The flattened results, a picture to a row."""
    descriptors = np.empty((len(images), length), np.float32)
    for row, result in enumerate(track(map_images(describe, images), "Describing", len(images))):
        descriptors[row] = result.ravel()
    return descriptors


def saved_layout(arrays: Arrays, count: int) -> list[int]:
    layout = arrays["layout"]
    if layout.dtype != np.int32 or layout.shape != (count,):
        raise ValueError("the model's array 'layout' has the wrong type or shape")
    return layout.tolist()
