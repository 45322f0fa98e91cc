"""The scene classifier, a scikit-learn estimator."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._typing import Array, Arrays, ImageLike
from ..banks import Bank
from ..boxes import overlaps
from ..images import as_image, list_images, map_images, spread
from ..learn.samples import Samples
from ..progress import track
from ..runtime import serial_blas
from ..storage import Model, decode_text, encode_text, under_prefix, with_prefix
from .describer import CHANNELS, PART_CELLS, SCALES, Describer
from .mining import Background, mine_parts
from .svm import LinearHead, fit_svm

MIN_IMAGES_PER_CLASS = 2
_PARTS_PER_CLASS = 144
_SIZES = (192, 384)
# Views and grid for pictures with no upright, such as aerial ones, and for photographs.
_LAYOUTS = ((8, 1), (2, 2))
_PILOT_IMAGES, _PILOT_PARTS = 40, 8  # per class


class SceneClassifier(ClassifierMixin, TransformerMixin, BaseEstimator, Model):
    """Describes a picture by the best responses of part detectors, and classifies that by SVM.

    Pictures are paths or arrays of any sizes. A parameter left at None is chosen in `fit`.

    Args:
        n_parts: detectors to mine; by default 144 a class, or fewer with few pictures.
        bank: detectors to use instead, over 32 channels (HOG) or 36 (HOG and colour).
        views: 1; 2 adds the mirror image; 8 adds every quarter turn of both.
        grid: above 1, responses are also pooled in each cell of a grid x grid layout.
        image_size: pictures are resized to the area of a square with this side.
        C: the SVM's weight on errors.
        seed: for mining.
    """

    kind = "scene classifier"

    def __init__(
        self,
        n_parts: int | None = None,
        bank: Bank | None = None,
        views: int | None = None,
        grid: int | None = None,
        image_size: int | None = None,
        C: float = 30.0,
        seed: int = 0,
    ) -> None:
        self.n_parts = n_parts
        self.bank = bank
        self.views = views
        self.grid = grid
        self.image_size = image_size
        self.C = C
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        images = _pictures(X)
        classes, labels = encode_labels(y, len(images))
        if not self.C > 0 or (self.n_parts is not None and self.n_parts < 1):
            raise ValueError(f"C and n_parts must be positive, got {self.C} and {self.n_parts}")
        with serial_blas():
            describer = self._choose_describer(images, labels)
            count = min(_PARTS_PER_CLASS * len(classes), max(2 * len(images), 32 * len(classes)))
            bank = self._parts(describer, images, labels, self.n_parts or count)
            head = fit_svm(describe_all(describer, bank, images), labels, len(classes), self.C)
        return self._adopt(classes, describer, bank, head)

    def transform(self, X: Any) -> Array:
        """The normalised part descriptors that the SVM sees, by level, region and part."""
        check_is_fitted(self)
        return self.head_.normalise(describe_all(self.describer_, self.bank_, _pictures(X)))

    def class_scores(self, image: ImageLike) -> Array:
        """One picture's score for each of `classes_`."""
        check_is_fitted(self)
        return self.head_.scores(self.describer_.describe(self.bank_, image).reshape(1, -1))[0]

    def decision_function(self, X: Any) -> Array:
        """(pictures, classes) scores; with two classes, (pictures,) in favour of the second."""
        scores = self.all_scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> Array:
        best = self.all_scores(X).argmax(axis=1)
        return self.classes_[best]

    def explain(self, image: ImageLike, count: int = 5) -> tuple[Any, Array, Array]:
        """A picture's class, and the boxes and contributions of the parts most in its favour."""
        pixels = as_image(image)
        descriptor = self.transform([pixels])[0]
        best = (self.head_.coef @ descriptor + self.head_.intercept).argmax()
        # A part also counts by being absent, but then there is nothing to show.
        evidence = (self.head_.coef[best] * descriptor.clip(0)).reshape(
            len(SCALES), -1, len(self.bank_)
        )
        totals = evidence.sum(axis=1).ravel()
        boxes = self.describer_.locate(self.bank_, pixels).reshape(-1, 4)
        order, chosen = np.argsort(-totals)[: (totals > 0).sum()], list[int]()
        while order.size and len(chosen) < count:
            chosen.append(order[0])
            # Many parts agree on one spot; the strongest stands for them.
            order = order[overlaps(boxes[order[:1]], boxes[order])[0] < 0.5]
        return self.classes_[best], boxes[chosen], totals[chosen]

    def with_bank(self, bank: Bank, head: LinearHead) -> "SceneClassifier":
        other = SceneClassifier(**self.get_params(deep=False))
        return other._adopt(self.classes_, self.describer_, bank, head)

    def to_arrays(self) -> Arrays:
        check_is_fitted(self)
        classes = self.classes_
        settings = {
            name: value for name, value in self.get_params(deep=False).items() if name != "bank"
        }
        return {
            "classes": encode_text(classes) if classes.dtype.kind == "U" else classes,
            "layout": np.array([*asdict(self.describer_).values()], np.int32),
            "settings": encode_text([json.dumps(settings, default=lambda number: number.item())]),
            "own_bank": np.array(self.bank is not None),
            **with_prefix("bank.", self.bank_.to_arrays()),
            **with_prefix("svm.", vars(self.head_)),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        bank = Bank.from_arrays(under_prefix("bank.", arrays))
        classes, layout = arrays["classes"], arrays["layout"]
        if (
            classes.ndim != 1
            or len(classes) < 2
            or layout.shape != (4,)
            or layout.dtype != np.int32
        ):
            raise ValueError("the classifier's classes or layout have the wrong type or shape")
        describer = Describer(*layout.tolist())
        if describer.channels != bank.shape[3]:
            raise ValueError("the classifier's layout and bank have different channel counts")
        size = len(SCALES) * describer.regions * len(bank)
        shapes = {
            "mean": (size,),
            "scale": (size,),
            "coef": (len(classes), size),
            "intercept": (len(classes),),
        }
        for name, shape in shapes.items():
            array = arrays[f"svm.{name}"]
            if (
                array.shape != shape
                or array.dtype != np.float32
                or not (np.abs(array) < 1e12).all()
            ):
                raise ValueError(f"the array 'svm.{name}' has the wrong type, shape or values")
        try:
            own = bank if arrays["own_bank"].item() else None
            model = cls(bank=own, **json.loads("".join(decode_text(arrays["settings"]))))
        except TypeError as error:
            raise ValueError(f"the classifier's settings are damaged ({error})") from None
        if classes.dtype.kind == "S":
            classes = np.array(decode_text(classes))
        head = LinearHead(*(arrays[f"svm.{name}"] for name in shapes))
        return model._adopt(classes, describer, bank, head)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        if not hasattr(self, "bank_"):
            return super().__repr__(N_CHAR_MAX)
        d = self.describer_
        return (
            f"SceneClassifier({len(self.classes_)} classes; {self.bank_!r}; "
            f"{d.size} pixels, {d.views} views, grid {d.grid})"
        )

    def _adopt(self, classes: Array, describer: Describer, bank: Bank, head: LinearHead) -> Self:
        self.classes_, self.describer_, self.bank_, self.head_ = classes, describer, bank, head
        return self

    def all_scores(self, X: Any) -> Array:
        images = _pictures(X)
        return np.array(
            list(track(map_images(self.class_scores, images), "Classifying", len(images)))
        )

    def _parts(
        self, describer: Describer, images: Sequence[ImageLike], labels: Array, count: int
    ) -> Bank:
        if self.bank is not None:
            return self.bank
        shape = (PART_CELLS, PART_CELLS, CHANNELS)
        background = Background(Samples(spread(images, 500), describer.maps), shape, self.seed)
        return mine_parts(Samples(images, describer.maps), labels, count, background, self.seed)

    def _choose_describer(self, images: Sequence[ImageLike], labels: Array) -> Describer:
        # Reading every picture now finds a bad one before the long work, not after.
        sides = list(map_images(lambda image: np.sqrt(as_image(image)[..., 0].size), images))
        size = self.image_size or int(np.clip(np.median(sides), *_SIZES))
        channels = CHANNELS if self.bank is None else self.bank.shape[3]
        options = list(
            dict.fromkeys(
                Describer(
                    size,
                    views if self.views is None else self.views,
                    grid if self.grid is None else self.grid,
                    channels,
                )
                for views, grid in _LAYOUTS
            )
        )
        if len(options) == 1:
            return options[0]
        return min(options, key=lambda describer: self._pilot_loss(describer, images, labels))

    def _pilot_loss(
        self, describer: Describer, images: Sequence[ImageLike], labels: Array
    ) -> float:
        """Hinge loss of a small classifier on pictures that it did not learn from."""
        rng, n_classes = np.random.default_rng(self.seed), labels.max() + 1
        members = [
            rng.permutation(np.flatnonzero(labels == c))[:_PILOT_IMAGES] for c in range(n_classes)
        ]
        train, held = (np.concatenate([m[half::2] for m in members]) for half in (0, 1))
        pictures = [images[i] for i in train]
        bank = self._parts(describer, pictures, labels[train], max(_PILOT_PARTS * n_classes, 64))
        head = fit_svm(describe_all(describer, bank, pictures), labels[train], n_classes, self.C)
        scores = head.scores(describe_all(describer, bank, [images[i] for i in held]))
        own = np.arange(n_classes) == labels[held, None]
        return float((1 - scores[own] + np.where(own, -np.inf, scores).max(axis=1)).clip(0).mean())


def describe_all(describer: Describer, bank: Bank, images: Sequence[ImageLike]) -> Array:
    descriptors = np.empty((len(images), len(SCALES) * describer.regions * len(bank)), np.float32)
    results = map_images(lambda image: describer.describe(bank, image), images)
    for row, result in enumerate(track(results, "Describing", len(images))):
        descriptors[row] = result.ravel()
    return descriptors


def encode_labels(y: Any, count: int) -> tuple[Array, Array]:
    """The classes, and each picture's index into them."""
    labels = np.array(y.tolist() if hasattr(y, "tolist") else list(y))
    if labels.shape != (count,):
        raise ValueError(
            f"{count} images need {count} labels, got an array of shape {labels.shape}"
        )
    if labels.dtype.kind not in "biufU" or (labels != labels).any():
        raise ValueError("labels must be names or numbers, with none missing")
    classes, indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        raise ValueError(f"there is only one class, {classes[0].item()!r}; at least two are needed")
    if counts.min() < MIN_IMAGES_PER_CLASS:
        raise ValueError(
            f"too few images: class {classes[counts.argmin()].item()!r} has {counts.min()}, "
            f"and each needs at least {MIN_IMAGES_PER_CLASS}"
        )
    return classes, indices


def _pictures(X: Any) -> list[ImageLike]:
    # scikit-learn hands a column of paths over as a two-dimensional array.
    if getattr(X, "ndim", 0) == 2 and np.asarray(X).dtype.kind in "UO":
        X = np.asarray(X).ravel()
    return list_images(X)
