"""The scene classifier, a scikit-learn estimator."""

import copy
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from .. import _core
from .._typing import Array, Arrays, ImageLike
from ..banks import Bank
from ..boxes import overlaps
from ..images import as_image, map_images
from ..progress import track
from ..runtime import serial_blas
from ..storage import Model, decode_text, encode_text, under_prefix, with_prefix
from .calibration import Calibration
from .describer import CHANNELS, SCALES, Describer
from .inputs import check_labels, encode_labels, index_labels, list_pictures
from .svm import LinearHead
from .training import Trainer, default_part_count

_MIN_TO_CALIBRATE = 10
_SIZES = (192, 384)
# Views and grid for pictures with no upright, such as aerial ones, and for photographs.
_LAYOUTS = ((8, 1), (2, 2))


class SceneClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator, Model
):
    """Describes a picture by the best responses of part detectors, and classifies that by SVM.

    Pictures are paths or arrays of any sizes. A parameter left at None is chosen in `fit`.

    Args:
        n_parts: detectors to mine; by default 144 a class, or fewer with few pictures.
        bank: detectors to use instead, over 32 channels (HOG) or 36 (HOG and colour).
        views: 1; 2 adds the mirror image; 8 adds every quarter turn of both.
        grid: above 1, responses are also pooled in each cell of a grid x grid layout.
        image_size: pictures are resized to the area of a square with this side.
        C: the SVM's weight on errors.
        seed: for mining and calibration; None draws one for each fit.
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
        seed: int | None = 0,
    ) -> None:
        self.n_parts = n_parts
        self.bank = bank
        self.views = views
        self.grid = grid
        self.image_size = image_size
        self.C = C
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        images = list_pictures(X)
        classes, labels = encode_labels(y, len(images))
        if not self.C > 0 or (self.n_parts is not None and self.n_parts < 1):
            raise ValueError(f"C and n_parts must be positive, got {self.C} and {self.n_parts}")
        trainer = Trainer(images, labels, len(classes), self.bank, self.C, self._draw_seed())
        with serial_blas():
            describer, *others = self._describers(images)
            if others:
                describer = min(describer, *others, key=trainer.pilot_loss)
            n_parts = self.n_parts or default_part_count(len(images), len(classes))
            return self._adopt(classes, describer, *trainer.train(describer, n_parts))

    def calibrate(self, X: Any, y: Any) -> Self:
        """Fit `predict_proba` anew, to pictures that the classifier was not trained on."""
        check_is_fitted(self)
        images = list_pictures(X)
        labels = index_labels(y, len(images), self.classes_)
        if len(images) < _MIN_TO_CALIBRATE:
            raise ValueError(f"calibration needs {_MIN_TO_CALIBRATE} pictures, got {len(images)}")
        calibration = Calibration.fit(self.all_scores(images), labels)
        return self._adopt(self.classes_, self.describer_, self.bank_, self.head_, calibration)

    def transform(self, X: Any) -> Array:
        """The normalised part descriptors that the SVM sees, by level, region and part."""
        return self._normalised(list_pictures(X))

    def class_scores(self, image: ImageLike) -> Array:
        """One picture's score for each of `classes_`."""
        check_is_fitted(self)
        return self._native.scores(as_image(image))

    def all_scores(self, X: Any) -> Array:
        """(pictures, classes) scores, also with two classes."""
        return _for_each(self.class_scores, X)

    def decision_function(self, X: Any) -> Array:
        """(pictures, classes) scores; with two classes, (pictures,) in favour of the second."""
        scores = self.all_scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> Array:
        best = self.all_scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """(pictures, classes) probabilities. The largest is that of `predict`'s class."""
        check_is_fitted(self)
        return _for_each(lambda image: self._native.probabilities(as_image(image)), X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of pictures that get their label."""
        images = list_pictures(X)
        return float(super().score(images, check_labels(y, len(images)), sample_weight))

    def explain(self, image: ImageLike, count: int = 5) -> tuple[Any, Array, Array]:
        """A picture's class, and the boxes and contributions of the parts most in its favour."""
        pixels = as_image(image)
        descriptor = self._normalised([pixels])[0]
        best = self.class_scores(pixels).argmax()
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

    def with_bank(self, bank: Bank, head: LinearHead, calibration: Calibration | None) -> Self:
        return copy.copy(self)._adopt(self.classes_, self.describer_, bank, head, calibration)

    def to_arrays(self) -> Arrays:
        check_is_fitted(self)
        settings = {
            name: value for name, value in self.get_params(deep=False).items() if name != "bank"
        }
        return {
            **self._prediction_arrays(),
            "settings": encode_text([json.dumps(settings, default=lambda number: number.item())]),
            "own_bank": np.array(self.bank is not None),
            **with_prefix("bank.", self.bank_.to_arrays()),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        bank = Bank.from_arrays(under_prefix("bank.", arrays))
        _load_native(arrays, bank)  # checks all that it reads
        try:
            own = bank if arrays["own_bank"].item() else None
            model = cls(bank=own, **json.loads("".join(decode_text(arrays["settings"]))))
        except TypeError as error:
            raise ValueError(f"the classifier's settings are damaged ({error})") from None
        classes = arrays["classes"]
        if classes.dtype.kind == "S":
            classes = np.array(decode_text(classes))
        head = LinearHead(**{part.name: arrays[f"svm.{part.name}"] for part in fields(LinearHead)})
        saved = under_prefix("calibration.", arrays)
        calibration = Calibration.from_arrays(saved, len(classes)) if saved else None
        return model._adopt(classes, Describer(*arrays["layout"].tolist()), bank, head, calibration)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_native"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "bank_" in state:
            calibration = state.get("calibration_")
            self._adopt(self.classes_, self.describer_, self.bank_, self.head_, calibration)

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

    def _adopt(
        self,
        classes: Array,
        describer: Describer,
        bank: Bank,
        head: LinearHead,
        calibration: Calibration | None,
    ) -> Self:
        self.classes_, self.describer_, self.bank_, self.head_ = classes, describer, bank, head
        self.calibration_ = calibration
        self._n_features_out = len(head.mean)
        self._native = _load_native(self._prediction_arrays(), bank)
        return self

    def _prediction_arrays(self) -> Arrays:
        """What the core needs beside the bank."""
        classes, calibration = self.classes_, self.calibration_
        return {
            "classes": encode_text(classes) if classes.dtype.kind == "U" else classes,
            "layout": np.array([*asdict(self.describer_).values()], np.int32),
            **with_prefix("svm.", vars(self.head_)),
            **with_prefix("calibration.", calibration.to_arrays() if calibration else {}),
        }

    def _normalised(self, images: Sequence[ImageLike]) -> Array:
        check_is_fitted(self)
        return self.head_.normalise(self.describer_.describe_all(self.bank_, images))

    def _draw_seed(self) -> int:
        if self.seed is None:
            return int(np.random.default_rng().integers(1 << 32))
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise ValueError(f"seed must be a whole number from 0, or None; got {self.seed!r}")
        return self.seed

    def _describers(self, images: Sequence[ImageLike]) -> list[Describer]:
        """The layouts that the parameters leave open."""
        # Reading every picture now finds a bad one before the long work, not after.
        sides = list(map_images(lambda image: np.sqrt(as_image(image)[..., 0].size), images))
        size = self.image_size or int(np.clip(np.median(sides), *_SIZES))
        channels = CHANNELS if self.bank is None else self.bank.shape[3]
        options = (
            Describer(
                size,
                views if self.views is None else self.views,
                grid if self.grid is None else self.grid,
                channels,
            )
            for views, grid in _LAYOUTS
        )
        return list(dict.fromkeys(options))


def _load_native(arrays: Arrays, bank: Bank) -> _core.SceneClassifier:
    packed = {name: np.require(array, requirements=["C", "A"]) for name, array in arrays.items()}
    return _core.SceneClassifier(packed, bank._native)


def _for_each(work: Callable[[ImageLike], Array], X: Any) -> Array:
    images = list_pictures(X)
    return np.array(list(track(map_images(work, images), "Classifying", len(images))))
