"""The scene classifier, a scikit-learn estimator."""

import copy
import json
import os
import sys
from collections.abc import Callable
from dataclasses import fields, replace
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

from .._typing import Array, Arrays, ImageLike, PathLike
from ..banks import Bank
from ..features.networks.backbone import Backbone
from ..features.networks.named import HOG, backbone_for
from ..images import as_image, map_images
from ..progress import track
from ..runtime import serial_blas
from ..storage import Model, decode_text, encode_text, under_prefix, with_prefix
from .calibration import TemperatureScaling
from .describer import Describer
from .inputs import check_labels, encode_labels, index_labels, list_pictures
from .network import NetworkDescriber
from .parts import PartDescriber
from .svm import LinearHead
from .training.choice import choose
from .training.network import NetworkTrainer, widest_describer
from .training.parts import PartTrainer
from .training.task import Task

_MIN_TO_CALIBRATE = 10
_OF_PARTS = ("n_parts", "bank", "views", "grid")  # the parameters that only HOG has


class SceneClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator, Model
):
    """Describes a picture by a pretrained network or by part detectors, and classifies by SVM.

    Pictures are paths or arrays of any sizes. A parameter left at None is chosen in `fit`.
    `n_parts`, `bank`, `views` and `grid` belong to the part detectors, and imply `features="hog"`.

    Args:
        n_parts: detectors to mine; by default 144 a class, or fewer with few pictures.
        bank: detectors to use instead, over 32 channels (HOG) or 36 (HOG and colour).
        views: 1; 2 adds the mirror image; 8 adds every quarter turn of both.
        grid: above 1, responses are also pooled in each cell of a grid x grid layout.
        image_size: pictures are resized to the area of a square with this side.
        C: the SVM's weight on errors.
        seed: for mining and calibration; None draws one for each fit.
        features: "hog", "mobilenet", "dinov2" or an ONNX file's path. By default held-out pictures
            choose between the first two, and `features_` names the winner.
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
        features: PathLike | None = None,
    ) -> None:
        self.n_parts = n_parts
        self.bank = bank
        self.views = views
        self.grid = grid
        self.image_size = image_size
        self.C = C
        self.seed = seed
        self.features = features

    def fit(self, X: Any, y: Any) -> Self:
        images = list_pictures(X)
        classes, labels = encode_labels(y, len(images))
        if not self.C > 0 or (self.n_parts is not None and self.n_parts < 1):
            raise ValueError(f"C and n_parts must be positive, got {self.C} and {self.n_parts}")
        task = Task(images, labels, len(classes), self.C, self._draw_seed())
        backbone = backbone_for(self._implied_features())
        with serial_blas():
            return self._adopt(classes, *self._trainer(task, backbone).train())

    @property
    def features_(self) -> str:
        """The features that `fit` used: "hog", or the network's name."""
        return self.describer_.features

    @property
    def bank_(self) -> Bank:
        """The part detectors. A classifier on a network has none."""
        if not isinstance(self.describer_, PartDescriber):
            raise AttributeError('only a classifier with features="hog" has a bank of parts')
        return self.describer_.bank

    def calibrate(self, X: Any, y: Any) -> Self:
        """Fit `predict_proba` anew, to pictures that the classifier was not trained on."""
        check_is_fitted(self)
        images = list_pictures(X)
        labels = index_labels(y, len(images), self.classes_)
        if len(images) < _MIN_TO_CALIBRATE:
            raise ValueError(f"calibration needs {_MIN_TO_CALIBRATE} pictures, got {len(images)}")
        calibration = TemperatureScaling.fit(self.all_scores(images), labels)
        return self._adopt(self.classes_, self.describer_, self.head_, calibration)

    def transform(self, X: Any) -> Array:
        """The normalised descriptors that the SVM sees, a picture to a row."""
        check_is_fitted(self)
        return self.head_.normalise(self.describer_.describe_all(list_pictures(X)))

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
        """A picture's class, and the boxes and contributions of the places most in its favour."""
        pixels = as_image(image)
        best = int(self.class_scores(pixels).argmax())
        return self.classes_[best], *self.describer_.evidence(pixels, self.head_, best, count)

    def with_bank(
        self, bank: Bank, head: LinearHead, calibration: TemperatureScaling | None
    ) -> Self:
        """A copy of a classifier on HOG, with other parts."""
        assert isinstance(self.describer_, PartDescriber)
        other = copy.copy(self).set_params(features=HOG)
        return other._adopt(self.classes_, replace(self.describer_, bank=bank), head, calibration)

    def to_arrays(self) -> Arrays:
        check_is_fitted(self)
        settings = {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in self.get_params(deep=False).items()
            if name != "bank" and (name, value) != ("features", HOG)
        }
        return {
            **self._prediction_arrays(),
            "settings": encode_text([json.dumps(settings, default=lambda number: number.item())]),
            "own_bank": np.array(self.bank is not None),
            **self.describer_.to_arrays(),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        on_network = "features.name" in arrays
        describer = (NetworkDescriber if on_network else PartDescriber).from_arrays(arrays)
        describer.native_classifier(_packed(arrays))  # checks all that it reads
        try:
            own = getattr(describer, "bank", None) if arrays["own_bank"].item() else None
            settings = json.loads("".join(decode_text(arrays["settings"])))
            # Saved settings name their features only if those are not HOG.
            model = cls(bank=own, **{"features": HOG} | settings)
        except TypeError as error:
            raise ValueError(f"the classifier's settings are damaged ({error})") from None
        classes = arrays["classes"]
        if classes.dtype.kind == "S":
            classes = np.array(decode_text(classes))
        head = LinearHead(**{part.name: arrays[f"svm.{part.name}"] for part in fields(LinearHead)})
        saved = under_prefix("calibration.", arrays)
        calibration = TemperatureScaling.from_arrays(saved, len(classes)) if saved else None
        return model._adopt(classes, describer, head, calibration)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_native"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "describer_" in state:
            self._adopt(self.classes_, self.describer_, self.head_, self.calibration_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        if not hasattr(self, "describer_"):
            return super().__repr__(N_CHAR_MAX)
        return f"SceneClassifier({len(self.classes_)} classes; {self.describer_})"

    def _adopt(
        self,
        classes: Array,
        describer: Describer,
        head: LinearHead,
        calibration: TemperatureScaling | None,
    ) -> Self:
        self.classes_, self.describer_, self.head_ = classes, describer, head
        self.calibration_ = calibration
        self._n_features_out = len(head.mean)
        self._native = describer.native_classifier(_packed(self._prediction_arrays()))
        return self

    def _prediction_arrays(self) -> Arrays:
        """What the core needs beside the describer."""
        classes, calibration = self.classes_, self.calibration_
        return {
            "classes": encode_text(classes) if classes.dtype.kind == "U" else classes,
            **with_prefix("svm.", vars(self.head_)),
            **with_prefix("calibration.", calibration.to_arrays() if calibration else {}),
        }

    def _draw_seed(self) -> int:
        if self.seed is None:
            return int(np.random.default_rng().integers(1 << 32))
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise ValueError(f"seed must be a whole number from 0, or None; got {self.seed!r}")
        return self.seed

    def _implied_features(self) -> PathLike | None:
        given = [name for name in _OF_PARTS if getattr(self, name) is not None]
        if given and self.features not in (None, HOG):
            raise ValueError(
                f"{given[0]} is a setting of the part detectors, which only the features {HOG!r} "
                f"have; leave it out to train on {self.features}"
            )
        return HOG if given else self.features

    def _trainer(self, task: Task, backbone: Backbone | None) -> PartTrainer | NetworkTrainer:
        size = self.image_size
        parts = PartTrainer(task, self.n_parts, self.bank, size, self.views, self.grid)
        # HOG takes larger sizes than a network does.
        if backbone is None or (self.features is None and (size or 0) > backbone.window):
            return parts
        describer = widest_describer(backbone, size)
        network = NetworkTrainer(task, describer, describer.describe_views(task.images))
        if self.features is not None:
            return network
        choice = choose(parts, network)
        print(choice.verdict, file=sys.stderr)
        return choice.winner


def _packed(arrays: Arrays) -> Arrays:
    return {name: np.require(array, requirements=["C", "A"]) for name, array in arrays.items()}


def _for_each(work: Callable[[ImageLike], Array], X: Any) -> Array:
    images = list_pictures(X)
    return np.array(list(track(map_images(work, images), "Classifying", len(images))))
