"""The checked images, labels and folds that every trainer starts from."""

import hashlib
import math
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .. import _core
from .._typing import Array, ImageLike
from ..boxes import areas
from ..detection.annotation import Annotation, class_names, find_class, unify_labels
from ..evaluation.losses import check_losses
from ..images import as_image, is_large, is_path, list_images
from ..progress import track
from ..runtime import thread_map
from .duplicates import Duplicates
from .folds import Folds
from .sharing import on_cluster, portable
from .sketches import Sketch, sketch

R = TypeVar("R")

MIN_BOXES = 5

_DECODED_BYTES = 500 << 20
_CROP = 0.45  # the share of an image that its object fills


class UntrainableError(ValueError):
    """Says what is wrong with a class's boxes."""


class _Inspected(NamedTuple):
    image: ImageLike
    sketch: Sketch
    digest: bytes
    size: tuple[int, int]
    filled: float


class TrainingData:
    """Reads every image once. Images and classes that are of no use are named and left out."""

    sources: list[ImageLike]
    """The images as they were given."""
    images: list[ImageLike]
    """The same, but decoded as far as memory allows."""
    annotations: list[Annotation]
    """With one spelling for each class, and with the boxes of all classes."""
    classes: list[str]
    """Those to train."""
    sizes: Array
    """Each image's width and height."""
    filled: Array
    """For each image with just one object, the share of it that the box fills; 0 for the others."""
    folds: Folds
    """They do not depend on which classes are chosen."""
    digest: bytes
    """Of the pixels, the labels and the seed."""
    scheduler: str | None
    """The address of a Dask cluster that shares the work."""

    def __init__(
        self,
        images: Any,
        annotations: Iterable[Annotation],
        classes: str | Iterable[str] | None = None,
        seed: int | None = 0,
        scheduler: str | None = None,
    ) -> None:
        self.scheduler = scheduler
        pictures, truths = list_images(images), list(annotations)
        if not all(isinstance(truth, Annotation) for truth in truths):
            raise TypeError("annotations are an Annotation for each image")
        if len(pictures) != len(truths):
            count = len(pictures)
            raise ValueError(f"{count} images need {count} annotations, got {len(truths)}")
        truths = unify_labels(truths)
        self._entropy = np.random.SeedSequence(seed).entropy
        self._all_wanted = classes is None
        self.classes = _chosen_classes(truths, classes)

        readable = _inspect(pictures, truths)
        self.sources = [pictures[i] for i in readable]
        self.images = [own.image for own in readable.values()]
        self.annotations = [truths[i] for i in readable]
        self.sizes = np.array([own.size for own in readable.values()])
        self.filled = np.array([own.filled for own in readable.values()])
        digests = (own.digest for own in readable.values())
        self.digest = hashlib.sha256(b"".join(digests) + repr(self._entropy).encode()).digest()

        counts = Counter(
            label for t in self.annotations for label in t.labels[~t.difficult].tolist()
        )
        if few := [name for name in self.classes if counts[name] < MIN_BOXES]:
            listed = ", ".join(f"{name!r} has {counts[name]}" for name in few)
            self.leave_out(few, f"too few boxes: {listed}, and a class needs {MIN_BOXES}")
        if self.filled.min() > _CROP:
            raise ValueError(
                "the images are crops of single objects, so they show no background to tell the "
                "objects from. Label the objects in whole pictures, or add pictures of the "
                "background with no boxes"
            )
        self.folds = Folds(
            self.annotations,
            sorted(name for name, count in counts.items() if count >= MIN_BOXES),
            Duplicates([own.sketch for own in readable.values()]),
            self.rng("folds"),
        )
        for name in self.classes:
            if np.count_nonzero(self.folds.objects[name]) < 2:
                self.give_up(name, "its boxes all lie in one place, so none can be held out")

    def __getstate__(self) -> dict[str, Any]:
        """For a cluster's workers, which need not share this machine's files."""
        images = list(map(portable, self.sources, self.sizes.tolist()))
        return vars(self) | {"sources": images, "images": images, "scheduler": None}

    def map(self, work: Callable[[int, Array], R], numbers: Sequence[int]) -> Iterator[R]:
        """`work(i, pixels)` for each image `numbers[i]`, in order, and on the cluster if any."""

        def task(i: int) -> R:
            return work(i, as_image(self.images[numbers[i]]))

        tasks = range(len(numbers))
        if self.scheduler:
            return on_cluster(self.scheduler, task, tasks, lambda i: f"image {numbers[i]}")
        return thread_map(task, tasks, alone=lambda i: is_large(self.images[numbers[i]]))

    def rng(self, purpose: str) -> np.random.Generator:
        """Random numbers that depend only on the seed and on this name, such as a class's."""
        key = zlib.crc32(ascii(purpose).encode())
        return np.random.default_rng(np.random.SeedSequence(self._entropy, spawn_key=[key]))

    def boxes(self, name: str) -> Array:
        """All of a class's that are not difficult."""
        return np.concatenate(
            [t.boxes[(t.labels == name) & ~t.difficult] for t in self.annotations]
        )

    @property
    def largest_zoom(self) -> float:
        """By which every image can be enlarged within the limit on pixels."""
        return max(0.99 * float(np.sqrt(_core.MAX_PIXELS / self.sizes.prod(axis=1).max())), 1.0)

    def give_up(self, name: str, why: object) -> None:
        """Leaves out a class that cannot be trained."""
        self.leave_out([name], f"the class {name!r} cannot be trained: {why}")

    def leave_out(self, names: Sequence[str], why: str) -> None:
        """With a warning; or an error, if they were asked for by name or no other class is left."""
        self.classes = [name for name in self.classes if name not in names]
        if not (self.classes and self._all_wanted):
            raise ValueError(why) from None
        warnings.warn(f"{why}. The other classes are trained", stacklevel=4)


def _chosen_classes(truths: Sequence[Annotation], classes: str | Iterable[str] | None) -> list[str]:
    known = class_names(truths)
    if not known:
        raise ValueError("the annotations hold no boxes")
    if classes is None:
        return known
    chosen = []
    for wanted in [classes] if isinstance(classes, str) else classes:
        if (name := find_class(wanted, known)) is None:
            raise ValueError(f"no boxes are labelled {wanted!r}; there are {known}")
        chosen.append(name)
    if not chosen:
        raise ValueError(f"no classes were chosen; there are {known}")
    return list(dict.fromkeys(chosen))


def _inspect(images: Sequence[ImageLike], truths: Sequence[Annotation]) -> dict[int, _Inspected]:
    """The images that can be read, by number."""

    def inspect(number: int) -> _Inspected | str:
        image, truth = images[number], truths[number]
        try:
            pixels = as_image(image)
        except (OSError, ValueError) as error:
            if not is_path(image):
                raise
            return f"{image}: {error.strerror}" if isinstance(error, OSError) else str(error)
        rows, cols, _ = pixels.shape
        try:
            truth.check_inside(rows, cols)
        except ValueError as error:
            raise ValueError(f"{image if is_path(image) else f'image {number}'}: {error}") from None
        columns = (truth.boxes, truth.labels, truth.difficult, truth.crowd)
        digest = hashlib.sha256(repr([rows, *(column.tolist() for column in columns)]).encode())
        digest.update(np.ascontiguousarray(pixels).data)
        filled = areas(truth.boxes)[0] / (rows * cols) if len(truth) == 1 else 0.0
        return _Inspected(pixels, sketch(pixels, truth), digest.digest(), (cols, rows), filled)

    work = thread_map(inspect, range(len(images)), alone=lambda i: is_large(images[i]))
    results, room = [], _DECODED_BYTES
    for image, result in zip(images, track(work, "Checking the images", len(images)), strict=True):
        if isinstance(result, _Inspected) and (room := room - 3 * math.prod(result.size)) < 0:
            result = result._replace(image=image)
        results.append(result)
    if faults := [result for result in results if isinstance(result, str)]:
        check_losses(faults, len(images) - len(faults))
        count = f"{len(faults)} of the {len(images)} images cannot be read"
        warnings.warn(f"{count}, and training leaves them out: {'; '.join(faults)}", stacklevel=4)
    return {i: result for i, result in enumerate(results) if not isinstance(result, str)}
