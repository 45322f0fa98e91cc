"""Compresses a scene classifier's bank and refits its SVM, without which accuracy collapses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._typing import ImageLike
from ..learn.samples import Samples
from ..scenes.classifier import SceneClassifier, describe_all, encode_labels
from ..scenes.svm import fit_svm, imitate
from .bank import compress_bank
from .sizing import Request, warn

TOLERANCE = 0.35
_ENOUGH_PER_CLASS = 10


def compress_classifier(
    classifier: SceneClassifier, images: Sequence[ImageLike], labels: Any, request: Request
) -> SceneClassifier:
    check_is_fitted(classifier)
    describer, classes = classifier.describer_, classifier.classes_
    if labels is not None:
        given, indices = encode_labels(labels, len(images))
        if not np.array_equal(given, classes):
            raise ValueError(
                f"the labels must cover the classifier's classes, {classes.tolist()}, and no "
                f"others; got {given.tolist()}. Without labels it keeps its own decisions"
            )
    bank = compress_bank(classifier.bank_, Samples(images, describer.maps), request)
    if bank is classifier.bank_:
        return classifier
    descriptors = describe_all(describer, bank, images)
    if labels is not None:
        decided, head = indices, fit_svm(descriptors, indices, len(classes), classifier.C)
    else:
        scores = classifier.all_scores(images)
        decided, head = (
            scores.argmax(axis=1),
            imitate(classifier.head_, descriptors, scores, classifier.C),
        )
    counts = np.bincount(decided, minlength=len(classes))
    if counts.min() < _ENOUGH_PER_CLASS:
        name = classes[counts.argmin()].item()
        warn(
            f"the SVM was refitted on only {counts.min()} images of {name!r}, which may cost "
            "accuracy; pass all the training images"
        )
    return classifier.with_bank(bank, head)
